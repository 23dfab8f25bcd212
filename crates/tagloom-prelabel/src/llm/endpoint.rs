//! One request to a server that speaks OpenAI's Chat Completions API, and what its status means.

use std::io::ErrorKind;
use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use serde_json::Value;
use tagloom_corpus::{Error, Notes, Place, Result, printable};
use ureq::http::{HeaderMap, StatusCode, Uri};
use ureq::{Agent, Proxy, Timeout};

use super::LlmSettings;
use super::failure::{Failure, Reason};
use super::secret::{Secret, VARIABLE};

const PATH: &str = "/chat/completions";
const MOST_REPLY_BYTES: u64 = 4 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// A server that asks for a longer wait has a daily limit or the like, and the user should decide what to do.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

pub(super) struct Endpoint {
    agent: Agent,
    url: String,
    /// The URL without its password, its query and the key, for messages.
    pub(super) place: Place,
    pub(super) secret: Secret,
    /// The header that carries the key. `None` if there is no key, or if it is withheld.
    authorization: Option<String>,
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// The path of chat completions, given that of the API's base as OpenAI's clients take it, or the whole, or none.
fn completions_path(given: &str) -> String {
    match given.trim_end_matches('/') {
        "" => format!("/v1{PATH}"),
        base => format!("{}{PATH}", base.trim_end_matches(PATH)),
    }
}

impl Endpoint {
    pub(super) fn new(settings: &LlmSettings, secret: Secret, notes: &Notes) -> Result<Self> {
        // The message does not repeat the URL, which may hold a password.
        let wrong =
            || Place::default().error("--endpoint is not a URL", "write it as in http://localhost:8080/v1");
        let uri: Uri = settings.endpoint.trim().parse().map_err(|_| wrong())?;
        let (Some(scheme @ ("http" | "https")), Some(authority)) = (uri.scheme_str(), uri.authority()) else {
            return Err(wrong());
        };
        let path = completions_path(uri.path());
        let query = uri.query().map_or(String::new(), |query| format!("?{query}"));
        let server = authority.as_str().rsplit('@').next().unwrap_or_default();
        let place = Place::file(printable(&secret.hide(&format!("{scheme}://{server}{path}"))));
        let is_remote = !is_loopback(authority.host());
        let mut authorization = secret.bearer();
        // A key in the environment is often one for another service, and anybody on the way could read it.
        if is_remote && scheme == "http" && !settings.key_over_http && authorization.take().is_some() {
            let message = format!(
                "the key in {VARIABLE} is not sent, since http would not encrypt it; if the server needs it, use \
                 https, or add --key-over-http"
            );
            notes.add(&place, &message);
        }

        let config = tagloom_http::client()
            // The text must reach nobody but the endpoint. A proxy could read it unless it is encrypted.
            .max_redirects(0)
            .proxy(Proxy::try_from_env().filter(|_| is_remote && scheme == "https"))
            .max_idle_connections(settings.concurrency)
            .max_idle_connections_per_host(settings.concurrency)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(Duration::from_secs_f64(settings.timeout)));
        Ok(Self {
            agent: config.build().into(),
            url: format!("{scheme}://{authority}{path}{query}"),
            place,
            secret,
            authorization,
        })
    }

    /// Sends the JSON `body`, and returns the JSON of a successful reply.
    pub(super) fn post(&self, body: &str) -> std::result::Result<Value, Failure> {
        let mut request = self.agent.post(&self.url).content_type("application/json");
        if let Some(bearer) = &self.authorization {
            request = request.header("authorization", bearer);
        }
        let mut response = request.send(body).map_err(|error| self.broken(&error))?;
        let status = response.status();
        let bytes = match response.body_mut().with_config().limit(MOST_REPLY_BYTES).read_to_vec() {
            Err(error) if status.is_success() => return Err(self.broken(&error)),
            bytes => bytes.unwrap_or_default(),
        };
        let text = String::from_utf8_lossy(&bytes);
        match serde_json::from_str::<Value>(&text) {
            reply if !status.is_success() => {
                let reply = reply.unwrap_or_else(|_| text.as_ref().into());
                Err(self.rejected(status, response.headers(), &reply))
            }
            Err(_) => Err(Failure::Unusable(self.reason("the reply is not JSON", &text))),
            // A gateway may have sent its status before the model behind it failed.
            Ok(reply) if reply["choices"].is_null() && !reply["error"].is_null() => {
                Err(Failure::Passing(self.reason("the reply is an error", &message(&reply))))
            }
            Ok(reply) => Ok(reply),
        }
    }

    /// A reason whose `detail` came from the server.
    pub(super) fn reason(&self, cause: &str, detail: &str) -> Reason {
        Reason::new(cause, &self.secret.hide(detail))
    }

    fn broken(&self, error: &ureq::Error) -> Failure {
        use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
        let was_connected = match error {
            ureq::Error::Io(error) => {
                matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof)
            }
            error => matches!(error, ureq::Error::Protocol(_)),
        };
        match error {
            ureq::Error::BodyExceedsLimit(_) => {
                let cause = format!("the reply is longer than the limit of {} MiB", MOST_REPLY_BYTES >> 20);
                Failure::Unusable(Reason::new(cause, ""))
            }
            ureq::Error::Timeout(stage) if *stage != Timeout::Connect => {
                Failure::Passing(Reason::new("no reply came within --timeout", ""))
            }
            _ if was_connected => Failure::Passing(self.reason("the connection broke", &error.to_string())),
            _ => Failure::Unreachable(self.reason("the endpoint cannot be reached", &error.to_string())),
        }
    }

    fn rejected(&self, status: StatusCode, headers: &HeaderMap, reply: &Value) -> Failure {
        let cause = format!("the server answered {status}");
        let reason = self.reason(&cause, &message(reply));
        let fatal = |fix: &str| Failure::Fatal(self.error(&reason, fix));
        let mentions = |words: &[&str]| {
            let reply = reply.get("error").unwrap_or(reply).to_string();
            words.iter().any(|word| reply.contains(word))
        };
        let wait = retry_after(headers, SystemTime::now());
        match status.as_u16() {
            300..=399 => {
                fatal("a redirect is never followed; if you trust its target, give that to --endpoint")
            }
            401 if self.authorization.is_none() && self.secret.bearer().is_some() => {
                fatal("the key was not sent over http; use https, or add --key-over-http")
            }
            // The server's words are left out, since they often quote both ends of the key.
            401 => {
                Failure::Fatal(self.place.error(cause, format!("set {VARIABLE} to a key for this endpoint")))
            }
            403 | 407 => fatal(&format!("check that the key in {VARIABLE} may use this model")),
            404 | 405 | 501 => fatal(
                "check the model's name in --llm, and that --endpoint is the API's base, which often ends in /v1",
            ),
            code if code == 402 || mentions(&["insufficient_quota"]) => {
                fatal("add credit or raise the quota, and run the same command again")
            }
            408 | 409 | 429 | 500.. => match wait {
                Some(wait) if wait > LONGEST_WAIT => fatal(&format!(
                    "it asks for a wait of {} minutes; run the same command again then",
                    wait.as_secs() / 60
                )),
                None if status != StatusCode::TOO_MANY_REQUESTS => Failure::Passing(reason),
                wait => Failure::Limited(reason, wait),
            },
            _ if mentions(&["temperature"]) => fatal("add --parameter temperature=null"),
            _ if mentions(&["response_format", "json_schema"]) => {
                fatal("if this model has no structured output, add --parameter response_format=null")
            }
            _ => Failure::Unusable(reason),
        }
    }

    pub(super) fn error(&self, reason: &Reason, fix: &str) -> Error {
        self.place.error(reason.to_string(), fix)
    }
}

/// The words of an error, wherever this kind of server puts them.
fn message(reply: &Value) -> String {
    let candidates =
        [&reply["error"]["message"], &reply["error"], &reply["message"], &reply["detail"], reply];
    candidates.into_iter().find_map(Value::as_str).map_or_else(|| reply.to_string(), str::to_owned)
}

/// How long the server asks to be left alone: in OpenAI's milliseconds, in seconds, or until a date.
fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok().map(str::trim);
    let number =
        |name: &str, unit: f64| Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * unit).ok();
    let date = |name: &str| httpdate::parse_http_date(header(name)?).ok();
    // The server's own clock is the one that the date was meant for.
    let until_date =
        || Some(date("retry-after")?.duration_since(date("date").unwrap_or(now)).unwrap_or_default());
    number("retry-after-ms", 1e-3).or_else(|| number("retry-after", 1.0)).or_else(until_date)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_read_in_each_form() {
        let now = httpdate::parse_http_date("Mon, 03 Mar 2025 10:00:00 GMT").unwrap();
        let later = ("retry-after", "Mon, 03 Mar 2025 10:01:00 GMT");
        for (headers, seconds) in [
            (vec![("retry-after", "7")], Some(7.0)),
            (vec![("retry-after", "2"), ("retry-after-ms", "1500")], Some(1.5)),
            (vec![later], Some(60.0)),
            (vec![later, ("date", "Mon, 03 Mar 2025 10:00:50 GMT")], Some(10.0)),
            (vec![("retry-after", "Mon, 03 Mar 2025 09:00:00 GMT")], Some(0.0)),
            (vec![("retry-after", "-1")], None),
            (vec![("retry-after", "soon")], None),
        ] {
            let map =
                headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
            assert_eq!(retry_after(&map, now), seconds.map(Duration::from_secs_f64), "{headers:?}");
        }
    }

    #[test]
    fn the_key_leaves_the_machine_unencrypted_only_if_that_is_asked_for() {
        for (url, key_over_http, is_sent) in [
            ("https://llm.invalid/v1", false, true),
            ("http://localhost:8080", false, true),
            ("http://[::1]:8080", false, true),
            ("http://llm.invalid/v1", false, false),
            ("HTTP://localhost@llm.invalid/v1", false, false),
            ("http://llm.invalid/v1", true, true),
        ] {
            let settings = LlmSettings {
                model: "m".into(),
                endpoint: url.into(),
                key_over_http,
                labels: Default::default(),
                parameters: Default::default(),
                concurrency: 1,
                timeout: 1.0,
                retries: 0,
            };
            // Making an endpoint sends nothing.
            let endpoint =
                Endpoint::new(&settings, Secret::new("tarn".into()).unwrap(), &Notes::default()).unwrap();
            assert_eq!(endpoint.authorization.as_deref(), is_sent.then_some("Bearer tarn"), "{url}");
            let failure = endpoint.rejected(StatusCode::UNAUTHORIZED, &HeaderMap::new(), &Value::Null);
            assert!(
                matches!(failure, Failure::Fatal(error) if error.fix.contains("--key-over-http") != is_sent)
            );
        }
    }

    #[test]
    fn the_path_is_completed() {
        for given in ["", "/", "/v1", "/v1/", "/v1/chat/completions"] {
            assert_eq!(completions_path(given), "/v1/chat/completions");
        }
        assert_eq!(completions_path("/api/v3"), "/api/v3/chat/completions");
    }
}
