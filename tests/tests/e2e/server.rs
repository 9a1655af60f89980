//! The server's routes, limits and behaviour under load.

use std::io::Write;

use serde_json::{Value, json};
use tocopo_tests::{Server, binary, run};

use crate::BUGGY;

/// A request for `count` functions that differ from each other and from those with another `tag`.
fn heavy(tag: usize, count: usize) -> Value {
    let input =
        |n| json!({"source": format!("{BUGGY}{}", format!("    log(width, {tag}, {n})\n").repeat(60))});
    json!({"task": "repair", "inputs": (0..count).map(input).collect::<Vec<_>>()})
}

#[test]
fn describes_itself() {
    let server = Server::start(&[]);
    let models = server.client().models().unwrap().models;
    assert_eq!(
        (
            models[0].name.as_str(),
            models[0].tasks.len(),
            models[0].rules.len()
        ),
        ("cubert-mt", 9, 11)
    );
    let document = server.get("/openapi.json").json();
    assert!(
        document["components"]["schemas"]["ErrorCode"]["enum"]
            .as_array()
            .unwrap()
            .contains(&json!("syntax-error"))
    );
    for (path, methods) in document["paths"].as_object().unwrap() {
        let path = path.replace("{model}", "cubert-mt");
        assert_eq!(
            server.get(&path).status,
            if methods["get"].is_null() { 405 } else { 200 },
            "{path}"
        );
    }
    server.post("/v1/predict", heavy(0, 1));
    assert_eq!(
        server.metric("tocopo_requests_total{route=\"/v1/predict\",status=\"200\"}"),
        1.0
    );
    for stage in ["split", "parse", "graph", "queue", "infer", "respond"] {
        assert_eq!(
            server.metric(&format!("tocopo_stage_seconds_count{{stage=\"{stage}\"}}")),
            1.0
        );
    }
}

#[test]
fn a_failed_request_says_why() {
    let server = Server::start(&[
        "--max-body-bytes",
        "2000",
        "--max-items",
        "2",
        "--max-functions",
        "2",
    ]);
    let many = json!({"files": [{"path": "a.py", "source": BUGGY.repeat(3)}]}).to_string();
    for (path, body, status, code) in [
        ("/v1/predict", "{", 400, "invalid-json"),
        ("/v1/predict", r#"{"task": "repair"}"#, 400, "invalid-request"),
        (
            "/v1/predict",
            r#"{"task": "repair", "inputs": [], "top_k": 101}"#,
            400,
            "invalid-request",
        ),
        (
            "/v1/predict",
            r#"{"task": "poetry", "inputs": []}"#,
            400,
            "unknown-task",
        ),
        (
            "/v1/predict",
            r#"{"task": "repair", "inputs": [], "model": "x"}"#,
            404,
            "unknown-model",
        ),
        (
            "/v1/predict",
            r#"{"task": "repair", "inputs": [1, 2, 3]}"#,
            413,
            "request-too-large",
        ),
        ("/v1/predict", &" ".repeat(3_000_000), 413, "request-too-large"),
        ("/v1/review", &many, 413, "request-too-large"),
        (
            "/v1/review",
            r#"{"files": [], "rules": ["x"]}"#,
            400,
            "unknown-rule",
        ),
        (
            "/v1/review",
            r#"{"files": [], "min_confidence": 2}"#,
            400,
            "invalid-request",
        ),
        (
            "/v1/review",
            r#"{"files": [], "min_confidense": 1}"#,
            400,
            "invalid-request",
        ),
        ("/v1/nothing", "", 404, "not-found"),
        ("/v1/models", "", 405, "method-not-allowed"),
    ] {
        let reply = server.post(path, body);
        assert_eq!(
            (reply.status, &reply.json()["error"]["code"]),
            (status, &json!(code)),
            "{}",
            reply.text
        );
    }
}

#[test]
fn overload_gets_429_and_an_idle_server_takes_anything() {
    let server = &Server::start(&["--queue", "1", "--workers", "1"]);
    let replies = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..6)
            .map(|tag| scope.spawn(move || server.post("/v1/predict", heavy(tag, 60))))
            .collect();
        clients
            .into_iter()
            .map(|client| client.join().unwrap())
            .collect::<Vec<_>>()
    });
    let (answered, refused): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.status == 200);
    assert!(!answered.is_empty() && !refused.is_empty());
    for reply in refused {
        assert_eq!(
            (
                reply.status,
                reply.retry_after.as_deref(),
                &reply.json()["error"]["code"]
            ),
            (429, Some("1"), &json!("overloaded"))
        );
    }
    assert_eq!(server.metric("tocopo_queue_depth"), 0.0);
    assert_eq!(
        server.post("/v1/predict", heavy(9, 10)).json()["results"]
            .as_array()
            .unwrap()
            .len(),
        10
    );
}

#[test]
fn identical_work_in_flight_runs_once() {
    // With no cache, only joining the first copy can save the others.
    let server = Server::start(&["--cache-bytes", "0"]);
    server.post(
        "/v1/predict",
        json!({"task": "repair", "inputs": vec![json!({"source": BUGGY}); 5]}),
    );
    assert_eq!(server.metric("tocopo_batch_functions_sum"), 1.0);
    assert_eq!(
        server.metric("tocopo_cache_lookups_total{result=\"joined\"}"),
        4.0
    );
}

#[test]
fn the_cache_is_keyed_by_task() {
    let server = Server::start(&[]);
    let has_repairs = |task| {
        !server
            .post(
                "/v1/predict",
                json!({"task": task, "inputs": [{"source": BUGGY}]}),
            )
            .json()["results"][0]["repairs"]
            .is_null()
    };
    assert_eq!(
        ["repair", "variable-misuse", "repair"].map(has_repairs),
        [true, false, true]
    );
    assert_eq!(server.metric("tocopo_cache_lookups_total{result=\"hit\"}"), 1.0);
}

#[test]
fn work_for_a_client_that_has_gone_is_dropped() {
    let server = Server::start(&["--workers", "1"]);
    let body = heavy(0, 2000).to_string();
    let mut client = std::net::TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    write!(
        client,
        "POST /v1/predict HTTP/1.1\r\nHost: x\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
    .unwrap();
    let wait_until = |is_busy: bool| {
        let mut polls = (0..6000).inspect(|_| std::thread::sleep(std::time::Duration::from_millis(10)));
        assert!(polls.any(|_| (server.metric("tocopo_queue_depth") > 0.0) == is_busy));
    };
    wait_until(true);
    drop(client);
    wait_until(false);
    assert!(server.metric("tocopo_batch_functions_sum") < 1000.0);
}

#[test]
fn a_failed_start_says_why_and_exits_with_2() {
    for (arguments, reason) in [
        (["--model", "nowhere"], "nowhere/manifest.json"),
        (["--onnxruntime", "nothing.so"], "nothing.so"),
    ] {
        let ran = run(binary("tocopo").args(["serve", "--port", "0"]).args(arguments));
        assert!(ran.code == 2 && ran.stderr.contains(reason), "{}", ran.stderr);
    }
}
