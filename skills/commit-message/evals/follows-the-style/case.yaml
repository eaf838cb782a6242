schema_version: "1.1"
name: follows-the-style
context:
  scaffold_script: scaffold.sh
