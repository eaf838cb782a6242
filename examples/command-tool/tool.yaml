# Copy this folder to .greenroom/tools/commits, and run `greenroom trust`.
name: commits
description: Lists the latest commits, each with its author and subject
kind: read
parameters:
  type: object
  properties:
    count: { type: integer, minimum: 1, maximum: 100 }
  required: [count]
  additionalProperties: false
command: sh "$TOOL_DIR/commits.sh"
timeout: 10
