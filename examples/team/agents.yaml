# planloop agents apply examples/team/agents.yaml
# planloop run "Write a short report on the problems in these documents to report.md" \
#     --team desk --workspace examples/team/documents
agents:
  - name: researcher
    persona: Reads documents and lists the facts in them, with their figures and dates.
    role: read-only
  - name: writer
    persona: Turns notes into a short, plain report, and adds nothing that the notes do not say.
    role: read-write
    tools: [write_file]
teams:
  - name: desk
    members: [researcher, writer]
