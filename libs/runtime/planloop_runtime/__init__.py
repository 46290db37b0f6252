"""What every planloop process shares: settings, the bus, jobs and the model client. Private."""
