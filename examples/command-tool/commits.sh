#!/bin/sh
# The arguments arrive on stdin as one line of JSON that fits the schema, such as {"count":3}.
count=$(sed 's/.*:\([0-9]*\).*/\1/')
git log --max-count="$count" --format='%an: %s'
