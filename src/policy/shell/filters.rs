//! Commands that only transform their standard input, such as the `tail` in `cargo test | tail`.

use super::HOLE;

/// Returns whether a command is `true`, or a filter that is given no file.
pub fn reads_only_stdin(program: &str, arguments: &[String]) -> bool {
    if arguments.iter().any(|word| word.contains(HOLE)) {
        return false;
    }
    match program {
        "true" | ":" => true,
        "head" | "tail" => count_operands(arguments, "nc", &["-n", "-c"]) == Some(0),
        "wc" => count_operands(arguments, "lwcm", &[]) == Some(0),
        // The one operand is the pattern.
        "grep" => {
            count_operands(arguments, "ivcnoqwxEFPABCm", &["-A", "-B", "-C", "-m"]) == Some(1)
        }
        _ => false,
    }
}

/// Counts the words that are neither options nor the number after one of `numeric_options`.
///
/// Returns `None` if an option has a letter that is not in `letters`.
fn count_operands(arguments: &[String], letters: &str, numeric_options: &[&str]) -> Option<usize> {
    let mut operands = 0;
    let mut previous = "";
    for word in arguments {
        if let Some(option) = word.strip_prefix('-') {
            let is_known = option
                .chars()
                .all(|c| c.is_ascii_digit() || letters.contains(c));
            if option.is_empty() || !is_known {
                return None;
            }
        } else {
            let is_number = word
                .trim_start_matches(['+', '-'])
                .chars()
                .all(|c| c.is_ascii_digit());
            if !(is_number && numeric_options.contains(&previous)) {
                operands += 1;
            }
        }
        previous = word;
    }
    Some(operands)
}
