//! What Luce asks of llguidance's parser.
use anyhow::{ensure, Result};
use llguidance::toktrie::{Recognizer, TokTrie, TokenId};
use llguidance::TokenParser;

/// More forced text than this would not fit in a step's drafts.
const MAX_FORCED_BYTES: usize = 64;

pub struct Mask {
    pub allowed: Vec<i32>,
    pub forced: Vec<TokenId>,
    pub ended: bool,
}

pub fn consume(parser: &mut TokenParser, token: TokenId) -> Result<()> {
    ensure!(parser.consume_token(token)? == 0, "the grammar needs backtracking");
    parser.check_stop()?;
    Ok(())
}

/// Returns false, with the parser somewhere in the text, if the grammar does not allow the text.
pub fn consume_text(parser: &mut TokenParser, text: &str) -> Result<bool> {
    for token in parser.token_env.tokenize(text) {
        if !parser.validate_token(token)? {
            return Ok(false);
        }
        consume(parser, token)?;
    }
    Ok(true)
}

pub fn next_mask(parser: &mut TokenParser) -> Result<Mask> {
    let env = parser.token_env.clone();
    let ended = parser.stopped();
    let set = if ended { env.tok_trie().eos_token_set() } else { parser.compute_mask()? };
    let words = &set.as_slice()[..env.tok_trie().vocab_size().div_ceil(32)];
    let forced = if ended || parser.is_accepting() { vec![] } else { forced_tokens(parser, env.tok_trie()) };
    Ok(Mask { allowed: words.iter().map(|&word| word as i32).collect(), forced, ended })
}

/// The mask after each draft, up to the first that is not allowed or that ends the text. The parser is left as it was.
pub fn masks_ahead(parser: &mut TokenParser, drafts: &[TokenId]) -> Result<Vec<Mask>> {
    let mut masks = vec![];
    if !parser.parser.grammar().lexer_spec().can_rollback() {
        return Ok(masks);
    }
    for &draft in drafts {
        if parser.token_env.tok_trie().eos_tokens().contains(&draft) || !parser.validate_token(draft)? {
            break;
        }
        consume(parser, draft)?;
        masks.push(next_mask(parser)?);
    }
    if !masks.is_empty() {
        parser.rollback(masks.len())?;
        // The cached mask is keyed by a row's number, which other tokens can reach after a rollback.
        parser.invalidate_bias_cache();
    }
    Ok(masks)
}

/// Tokens for the bytes to which the grammar leaves no alternative. They are only guesses at the model's tokens:
/// llguidance's own fast-forwarding would commit to them, and so forbid other tokenizations of the same text.
fn forced_tokens(parser: &mut TokenParser, trie: &TokTrie) -> Vec<TokenId> {
    parser.parser.with_recognizer(|recognizer| {
        let mut bytes = vec![];
        recognizer.trie_started("forced");
        while bytes.len() < MAX_FORCED_BYTES {
            let mut allowed = (0..=u8::MAX).filter(|&byte| recognizer.byte_allowed(byte));
            match (allowed.next(), allowed.next()) {
                (Some(byte), None) if byte != TokTrie::SPECIAL_TOKEN_MARKER => bytes.push(byte),
                _ => break,
            }
            recognizer.try_push_byte(bytes[bytes.len() - 1]);
        }
        recognizer.pop_bytes(bytes.len());
        recognizer.trie_finished();
        trie.greedy_tokenize(&bytes)
    })
}
