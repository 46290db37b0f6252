import unittest

from releases.report import upgrades
from releases.versions import is_behind, is_stable, newest


class Versions(unittest.TestCase):
    def test_a_candidate_is_not_stable(self):
        self.assertEqual([is_stable("2.0rc1"), is_stable("2.0")], [False, True])

    def test_ten_comes_after_nine(self):
        self.assertEqual(newest(["1.9", "1.10", "1.2"]), "1.10")

    def test_the_same_version_is_not_behind(self):
        self.assertEqual([is_behind("1.0", "1.0"), is_behind("1.0", "1.1")], [False, True])


class Report(unittest.TestCase):
    def test_upgrades_are_listed_by_name(self):
        available = {"saw": ["3.1", "3.2"], "awl": ["1.0", "1.1", "2.0b1"], "axe": ["5.0"]}
        lines = upgrades({"saw": "3.1", "awl": "1.0", "axe": "5.0"}, available)
        self.assertEqual(lines, ["awl: 1.0 -> 1.1", "saw: 3.1 -> 3.2"])

    def test_an_unknown_package_is_passed_over(self):
        self.assertEqual(upgrades({"adze": "1.0"}, {}), [])
