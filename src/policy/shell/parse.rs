//! Parses a line, after refusing one that would keep the parser busy for too long.

use brush_parser::{Parser, ast};

use super::{HOLE, Opaque, parser_options};

const MAX_LINE_BYTES: usize = 200_000;
/// The parser backtracks, and takes time that is exponential in the nesting depth.
pub const MAX_DEPTH: usize = 12;
const MAX_BLOCKS: usize = 100;

/// Parses a line that is already nested `depth` levels deep.
pub fn parse(line: &str, depth: usize) -> Result<ast::Program, Opaque> {
    let blocks = line
        .split_whitespace()
        .filter(|word| ["then", "do", "esac", "!", "coproc"].contains(word))
        .count();
    if line.len() > MAX_LINE_BYTES || depth + bracket_depth(line) > MAX_DEPTH || blocks > MAX_BLOCKS
    {
        return Err(Opaque::TooLarge);
    }
    if line.contains(HOLE) {
        return Err(Opaque::Syntax);
    }
    Parser::new(line.as_bytes(), &parser_options())
        .parse_program()
        .map_err(|_| Opaque::Syntax)
}

fn bracket_depth(line: &str) -> usize {
    let mut depth = 0usize;
    let mut deepest = 0;
    for character in line.chars() {
        match character {
            '(' | '{' => depth += 1,
            ')' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}
