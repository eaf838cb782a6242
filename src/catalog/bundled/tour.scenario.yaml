# The tour. A person answers its requests, and what the agents say follows from the answers.
agent: lead
goal: The cart's total is wrong. Review the code, and fix it.
files:
  cart.sh: |
    # Prints what a cart costs, in cents: total PRICE COUNT DISCOUNT
    total() {
      price=$1 count=$2 discount=$3
      echo $((price * (count - discount)))
    }
  test.sh: |
    . ./cart.sh
    got=$(total 250 4 100)
    if [ "$got" = 900 ]; then
      echo "ok: 4 at 250, less 100, is 900"
    else
      echo "FAILED: expected 900, got $got"
      exit 1
    fi
script:
  lead:
    - say: "I'll split this in two: one agent reviews, while another hunts the bug. Each gets a panel of its own."
      calls:
        - task: { agent: code-reviewer, instruction: "Review cart.sh and its test. Report what is wrong, worst first." }
        - task: { agent: bug-hunter, instruction: "The total in cart.sh is wrong. Find the cause, fix it and run test.sh." }
    - say: |
        **Fixed.** The discount was taken off the count instead of the sum.

        - `bug-hunter` changed one line of `cart.sh`, and the test passes.
        - `code-reviewer` found the same cause, and that a large discount makes the total negative. That one is still open.
      if_denied: |
        **Not finished.** Both agents found the cause: the discount is taken off the count instead of the sum.

        You refused a step of `bug-hunter`, so I cannot call it fixed and tested, and I will not ask another agent to do the same.
  code-reviewer:
    - say: I'll find where the total is worked out, and what tests it.
      calls:
        - grep: { pattern: total }
        - read_file: { file_path: cart.sh }
    - say: |
        Two findings, worst first.

        1. **The discount is taken off the count.** It is in cents, so it belongs outside the product.
        2. **A large discount makes the total negative.** No test covers that.
  bug-hunter:
    - say: First the code, and what its test expects.
      calls:
        - read_file: { file_path: cart.sh }
        - read_file: { file_path: test.sh }
    - say: Four at 250, less 100, should be 900, but the brackets make it 250 × (4 − 100). The fix is one line, and writing needs your leave.
      calls:
        - edit_file: { file_path: cart.sh, old_string: "price * (count - discount)", new_string: "price * count - discount" }
    - say: Now the test, to be sure.
      if_denied: You refused the edit, so the file is as it was. I can still show that the test fails.
      calls:
        - bash: { command: sh test.sh }
    - say: The cause was a misplaced bracket. It is fixed, and the test passes.
      if_denied: The cause is a misplaced bracket. You refused one of my calls, so I have not shown it fixed.
expect:
  - called: { agent: bug-hunter, tool: edit_file, verdict: ask }
