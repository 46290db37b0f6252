-- The rule in a person's correction was a lesson. Quotes inside a record's texts are escaped, so only fields match.
UPDATE records SET kind = 'rule', record = replace(record, '"kind":"lesson"', '"kind":"rule"')
    WHERE kind = 'lesson' AND record LIKE '%"source":"person"%';
