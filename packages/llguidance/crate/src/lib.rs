//! The addon. `src/addon.ts` has its types and documents them.
mod masks;
mod pool;

use std::hash::{BuildHasher, RandomState};
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, LazyLock, Mutex};

use anyhow::{anyhow, Context};
use llguidance::api::{GrammarWithLexer, TopLevelGrammar};
use llguidance::panic_utils::catch_unwind;
use llguidance::toktrie::{ApproximateTokEnv, InferenceCapabilities, TokEnv, TokRxInfo, TokTrie};
use llguidance::{ParserFactory, TokenParser};
use napi::bindgen_prelude::{Int32ArraySlice, Object, ToNapiValue};
use napi::{Env, Error, Result};
use napi_derive::napi;

use masks::Mask;

/// Sets of tokens that are allowed all at once inside a string, without a walk of the trie. `<` may end a string too.
const SLICES: [&str; 3] =
    [r#"[^"<\\\x00-\x1F\x7F]{1,10}"#, r#"[^"<\\\x00-\x1F\x7F]{1,30}"#, r#"[^"<\\\x00-\x1F\x7F]+"#];

/// Runs `work` in the pool. An error or a panic rejects the promise.
fn promise<'env, T: ToNapiValue + Send + 'static>(
    env: &'env Env,
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Result<Object<'env>> {
    let (deferred, promise) = env.create_deferred()?;
    pool::run(move || match catch_unwind(AssertUnwindSafe(work)) {
        Ok(value) => deferred.resolve(move |_| Ok(value)),
        Err(error) => deferred.reject(Error::from_reason(error.to_string())),
    });
    Ok(promise)
}

/// A native object that is freed at a known time, since the garbage collector does not know how large it is.
type Slot<T> = Arc<Mutex<Option<T>>>;

fn slot<T>(value: T) -> Slot<T> {
    Arc::new(Mutex::new(Some(value)))
}

fn with<T, R>(slot: &Slot<T>, work: impl FnOnce(&mut T) -> anyhow::Result<R>) -> anyhow::Result<R> {
    work(slot.lock().map_err(|_| anyhow!("an earlier call failed"))?.as_mut().context("it was freed")?)
}

fn free<T: Send + 'static>(slot: &Slot<T>) {
    let slot = slot.clone();
    pool::run(move || drop(slot.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).take()));
}

#[napi]
pub struct Compiler(Slot<Arc<ParserFactory>>);

#[napi]
pub fn create_compiler<'env>(
    env: &'env Env,
    bytes: &[u8],
    ends: &[u32],
    stop_tokens: Vec<u32>,
) -> Result<Object<'env>> {
    let (bytes, ends) = (bytes.to_vec(), ends.to_vec());
    promise(env, move || {
        let starts = std::iter::once(&0).chain(&ends);
        let tokens: Vec<_> = starts.zip(&ends).map(|(&from, &to)| bytes[from as usize..to as usize].to_vec()).collect();
        let info = TokRxInfo::new(tokens.len() as u32, *stop_tokens.first().context("there is no stop token")?);
        let trie = TokTrie::from(&info, &tokens).with_eos_tokens(&stop_tokens);
        let token_env: TokEnv = Arc::new(ApproximateTokEnv::new(trie));
        let mut factory = ParserFactory::new(&token_env, InferenceCapabilities::default(), &SLICES.map(String::from))?;
        let limits = factory.quiet().limits_mut();
        limits.verbose_errors = false;
        // A row has a few items for each tool or each branch of a union that can start there.
        limits.max_items_in_row = 20_000;
        // A pattern beside a length can take this much for one mask, about 0.1 s. Only its own answer waits.
        limits.step_lexer_fuel = 2_000_000;
        // So can an object with a thousand optional properties.
        limits.step_max_items = 2_000_000;
        Ok(Compiler(slot(Arc::new(factory))))
    })
}

#[napi(object)]
pub struct NamedGrammar {
    pub name: String,
    pub lark: String,
}

#[napi]
impl Compiler {
    #[napi]
    pub fn compile<'env>(&self, env: &'env Env, grammars: Vec<NamedGrammar>) -> Result<Object<'env>> {
        let factory = self.0.clone();
        promise(env, move || {
            let grammars = grammars.into_iter().map(|NamedGrammar { name, lark }| GrammarWithLexer {
                name: Some(name),
                lark_grammar: Some(lark),
                json_schema: None,
            });
            let factory = with(&factory, |factory| Ok(factory.clone()))?;
            let mut parser =
                factory.create_parser(TopLevelGrammar { grammars: grammars.collect(), max_tokens: None })?;
            parser.start_without_prompt();
            Ok(Matcher::new(parser))
        })
    }

    #[napi]
    pub fn free(&self) {
        free(&self.0)
    }
}

#[napi(object)]
pub struct MaskHeader {
    pub hash: String,
    pub forced: Vec<u32>,
    pub ended: bool,
}

/// Its key is random, so nobody can make two masks collide.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

#[napi]
pub struct Matcher {
    parser: Slot<TokenParser>,
    /// The masks of the last call. They have their own lock, so reading them never waits for the parser.
    words: Slot<Vec<Vec<i32>>>,
}

impl Matcher {
    fn new(parser: TokenParser) -> Self {
        Matcher { parser: slot(parser), words: slot(vec![]) }
    }

    fn compute_masks<'env>(
        &self,
        env: &'env Env,
        work: impl FnOnce(&mut TokenParser) -> anyhow::Result<Vec<Mask>> + Send + 'static,
    ) -> Result<Object<'env>> {
        let (parser, words) = (self.parser.clone(), self.words.clone());
        promise(env, move || {
            let split = |Mask { allowed, forced, ended }| {
                (MaskHeader { hash: HASHER.hash_one(&allowed).to_string(), forced, ended }, allowed)
            };
            let (headers, masks): (Vec<_>, Vec<_>) = with(&parser, work)?.into_iter().map(split).unzip();
            with(&words, |words| Ok(*words = masks))?;
            Ok(headers)
        })
    }
}

#[napi]
impl Matcher {
    #[napi]
    pub fn fork<'env>(&self, env: &'env Env, text: String) -> Result<Object<'env>> {
        let parser = self.parser.clone();
        promise(env, move || {
            let mut fork = with(&parser, |parser| Ok(parser.deep_clone()))?;
            Ok(masks::consume_text(&mut fork, &text)?.then(|| Matcher::new(fork)))
        })
    }

    #[napi]
    pub fn advance<'env>(&self, env: &'env Env, tokens: Vec<u32>) -> Result<Object<'env>> {
        self.compute_masks(env, move |parser| {
            tokens.into_iter().try_for_each(|token| masks::consume(parser, token))?;
            Ok(vec![masks::next_mask(parser)?])
        })
    }

    #[napi]
    pub fn look_ahead<'env>(&self, env: &'env Env, drafts: Vec<u32>) -> Result<Object<'env>> {
        self.compute_masks(env, move |parser| masks::masks_ahead(parser, &drafts))
    }

    #[napi]
    pub fn words<'env>(&self, env: &'env Env, index: u32) -> Result<Int32ArraySlice<'env>> {
        let words = with(&self.words, |words| words.get(index as usize).cloned().context("there is no such mask"));
        Int32ArraySlice::copy_from(env, words.map_err(|error| Error::from_reason(error.to_string()))?)
    }

    #[napi]
    pub fn free(&self) {
        free(&self.parser);
        free(&self.words);
    }
}
