//! Finds among a text's tokens the nesting that the parser does not limit, or does not report.

use datafusion::common::{DataFusionError, Result, plan_datafusion_err, plan_err};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};

use crate::limits::MAX_DEPTH;

/// How deep the parser nests by default. A statement's own clauses take a few of these levels.
const PARSER_DEPTH: usize = 50;
const CLAUSE_LEVELS: usize = 5;

/// Refuses a text that could overflow the stack while it is parsed, visited or dropped.
pub fn check(text: &str) -> Result<()> {
    const EXPLAIN: &[u8] = b"EXPLAIN";
    let words = text.as_bytes().windows(EXPLAIN.len());
    if words.filter(|word| word.eq_ignore_ascii_case(EXPLAIN)).count() <= PARSER_DEPTH
        && text.matches(['(', '[']).count() <= MAX_DEPTH
    {
        return Ok(());
    }
    let is_explain = |token: &&Token| keyword(token) == Keyword::EXPLAIN;
    for statement in tokens(text).split(|token| *token == Token::SemiColon) {
        if statement.first().as_ref().is_some_and(is_explain)
            && statement.iter().filter(is_explain).count() > PARSER_DEPTH
        {
            return plan_err!("a statement has EXPLAIN more than {PARSER_DEPTH} times");
        }
        // As in `INT[][3][]`.
        let mut chains = statement.chunk_by(|left, right| {
            use Token::{LBracket, RBracket};
            matches!((left, right), (LBracket, RBracket) | (RBracket, LBracket))
        });
        if chains.any(|brackets| brackets.len() > 2 * MAX_DEPTH) {
            return plan_err!("a type or a subscript is nested more than {MAX_DEPTH} levels deep");
        }
        if depth_of_parentheses(statement) > MAX_DEPTH {
            return plan_err!("parentheses are nested more than {MAX_DEPTH} levels deep");
        }
    }
    Ok(())
}

/// At its limit the parser reads CASE or NOT as a name, and then blames a later token.
pub fn explain(error: DataFusionError, text: &str) -> DataFusionError {
    let is_syntax = matches!(
        error.find_root(),
        DataFusionError::SQL(cause, _) if matches!(**cause, ParserError::ParserError(_))
    );
    if !is_syntax {
        return error;
    }
    let tokens = tokens(text);
    let cases = deepest(&tokens, |token| match (token, keyword(token)) {
        (Token::LParen, _) | (_, Keyword::CASE) => 1,
        (Token::RParen, _) | (_, Keyword::END) => -1,
        _ => 0,
    });
    let nots = tokens.split(|token| keyword(token) != Keyword::NOT).map(<[_]>::len).max();
    if cases + nots.unwrap_or(0) + CLAUSE_LEVELS < PARSER_DEPTH {
        return error;
    }
    plan_datafusion_err!(
        "parentheses, CASE and NOT nest at most about {PARSER_DEPTH} levels deep: {}",
        error.find_root().strip_backtrace()
    )
}

/// Those of a text, without spaces and numbers. None if one is bad, which the parser reports.
pub fn tokens(text: &str) -> Vec<Token> {
    let mut tokens = Tokenizer::new(&GenericDialect, text).tokenize().unwrap_or_default();
    tokens.retain(|token| !matches!(token, Token::Whitespace(_) | Token::Number(..)));
    tokens
}

pub fn depth_of_parentheses(tokens: &[Token]) -> usize {
    deepest(tokens, |token| {
        isize::from(*token == Token::LParen) - isize::from(*token == Token::RParen)
    })
}

fn deepest(tokens: &[Token], step: fn(&Token) -> isize) -> usize {
    let depths = tokens.iter().scan(0_usize, |depth, token| {
        *depth = depth.saturating_add_signed(step(token));
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

fn keyword(token: &Token) -> Keyword {
    if let Token::Word(word) = token { word.keyword } else { Keyword::NoKeyword }
}
