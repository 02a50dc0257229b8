import itertools
import threading
import traceback

import pytest
from pydantic import BaseModel

from prompt_atelier.backends import server_connection
from prompt_atelier.backends.endpoints import Endpoint, find_endpoint, load_endpoints
from prompt_atelier.backends.language_model import load_language_model
from prompt_atelier.backends.server_model import ServerModel
from prompt_atelier.core.ask import Question, asking
from prompt_atelier.core.errors import ReplyError, ServerError
from prompt_atelier.core.protocols import Message
from testbed.chat_server import ChatServer, completion
from testbed.fakes import Cancelled, CancellingRuntime
from testbed.samples import KEY

GOOD = completion('{"word": "fox"}')


class Word(BaseModel):
    word: str


@pytest.fixture
def ask(server, runtime, monkeypatch):
    monkeypatch.setattr(server_connection, "RETRY_WAITS", (0.01, 0.01))
    monkeypatch.setenv("STUDIO_KEY", KEY)

    def ask(script, count=1, runtime=runtime, keep_loaded=False, **endpoint):
        server.script = script
        endpoint = Endpoint(**{"base_url": server.url, **endpoint})
        questions = [Question((Message("user", str(i)),), 2**64 - 1) for i in range(count)]
        with asking(ServerModel("studio", endpoint, "m", runtime, keep_loaded)) as asker:
            return [answer.word for answer in asker.ask(questions, Word)]

    return ask


def in_turn(*answers):
    answers = iter(answers)
    return lambda body: next(answers)


def test_requests_are_in_flight_together_and_answers_stay_in_order(ask, server):
    together = threading.Barrier(8, timeout=20)

    def script(body):
        together.wait()
        return completion(f'{{"word": "{body["messages"][0]["content"]}"}}')

    assert ask(script, 8) == list("01234567")
    assert all(0 <= body["seed"] < 2**31 and "n" not in body for body in server.requests)


def test_rejected_fields_are_replaced_or_left_out(ask, server):
    complaints = {
        "max_tokens": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        "temperature": "Unsupported value: 'temperature' does not support 0.7.",
        "response_format": "'json_schema' is not supported with this model.",
    }

    def script(body):
        sent = [text for name, text in complaints.items() if name in body]
        return (400, {"error": {"message": sent[0]}}) if sent else GOOD

    assert ask(script, 3) == ["fox"] * 3
    assert "max_completion_tokens" in server.requests[-1]


@pytest.mark.parametrize(
    "fault",
    [
        (429, {"error": "slow down"}),
        (503, "loading"),
        (524, ""),
        (200, {"error": {"code": 502}}),
        (200, {"error": {"code": "server_error"}}),
        (200, {"choices": []}),
    ],
)
def test_a_passing_fault_is_retried_a_bounded_number_of_times(ask, server, fault):
    assert ask(in_turn(fault, fault, GOOD)) == ["fox"]
    with pytest.raises(ServerError, match="studio:m failed"):
        ask(lambda body: fault)
    assert len(server.requests) == 6


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ((429, {"error": {"code": "insufficient_quota"}}), "Add credit"),
        ((404, {"error": "model 'm' not found"}), "not found.*Check the model's name"),
        ((200, {"error": {"message": "flagged"}}), "flagged"),
        ((200, "<html>hello</html>"), "not a chat completion"),
    ],
)
def test_a_final_fault_fails_at_once_with_its_cause(ask, server, fault, message):
    with pytest.raises(ServerError, match=message):
        ask(lambda body: fault)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("reasoning", "ending"),
    [('{"word": "draft"}', "length"), ('Perhaps {"word": "draft"} would do.', "stop")],
)
def test_reasoning_is_never_taken_for_the_answer(ask, reasoning, ending):
    with pytest.raises(ReplyError, match=r"cut off|empty"):
        ask(lambda body: completion(None, ending, reasoning_content=reasoning))


def test_lm_studios_answer_is_found_in_its_reasoning_field(ask):
    assert ask(lambda body: completion("", reasoning_content='{"word": "fox"}')) == ["fox"]
    both = completion('{"word": "fox"}', reasoning_content='{"word": "draft"}')
    assert ask(lambda body: both) == ["fox"]


def test_ollama_alone_is_told_not_to_think_unless_it_objects(ask, server):
    ask(lambda body: GOOD)
    ask(lambda body: GOOD, ollama=True)
    objection = 400, {"error": {"message": 'invalid think value: "none"'}}
    assert ask(in_turn(objection, GOOD), ollama=True) == ["fox"]
    assert [body.get("reasoning_effort") for body in server.requests] == [
        None,
        "none",
        "none",
        None,
    ]


def test_a_context_length_error_lowers_the_cap_for_that_request_alone(server, runtime):
    def script(body):
        if len(body["messages"][0]["content"]) + body["max_tokens"] <= 6000:
            return GOOD
        return 400, {"error": "'max_tokens' is too large. The maximum context length is 6000."}

    server.script = script
    with asking(ServerModel("s", Endpoint(base_url=server.url), "m", runtime, False)) as asker:
        for length in (5400, 10):
            asker.ask([Question((Message("user", "x" * length),), 0)], Word)
        assert [body["max_tokens"] for body in server.requests] == [5120, 1024, 512, 5120]
        with pytest.raises(ServerError, match="Raise the model's context length"):
            asker.ask([Question((Message("user", "x" * 6000),), 0)], Word)


def test_an_endless_answer_is_given_up(ask, server):
    with pytest.raises(ServerError, match="had not ended after 4,"):
        ask(lambda body: (200, itertools.repeat(b" " * 65536)))
    assert len(server.requests) == 1


@pytest.mark.parametrize("usage", ["many", {"prompt_tokens": "11", "completion_tokens": [1]}, None])
@pytest.mark.parametrize(
    "content", [{"word": "fox"}, [{"type": "text", "text": '{"word": "fox"}'}], '{"word": "fox"}']
)
def test_odd_types_that_hold_the_answer_are_read(ask, content, usage):
    assert ask(lambda body: (200, completion(content)[1] | {"usage": usage})) == ["fox"]


@pytest.mark.parametrize("body", [completion(7)[1], {"choices": "none"}, {"choices": [{}]}, [1]])
def test_odd_types_that_hold_no_answer_are_explained(ask, body):
    with pytest.raises(ServerError, match="not a chat completion"):
        ask(lambda _: (200, body))


def test_a_check_finds_a_stopped_server_and_a_missing_model(server, runtime):
    def check(model, url=server.url):
        ServerModel("s", Endpoint(base_url=url), model, runtime, False).check()

    check("any")
    server.models = ["fox", "owl"]
    check("fox")
    assert len(server.probes) == 1 and not server.requests
    with pytest.raises(ServerError, match=r"'foz' not found.*It has fox, owl"):
        check("foz")
    with ChatServer() as stopped:
        pass
    with pytest.raises(ServerError, match="Start the server"):
        check("fox", stopped.url)


def test_a_silent_server_times_out_and_a_stopped_one_is_named(ask, server):
    server.latency = 60
    with pytest.raises(ServerError, match=r"no answer in 0\.1 s"):
        ask(lambda body: GOOD, timeout=0.1)
    with ChatServer() as stopped:
        pass
    with pytest.raises(ServerError, match=f"no connection to {stopped.url}"):
        ask(None, base_url=stopped.url)


@pytest.mark.parametrize("latency", [0, 600])
def test_cancel_ends_a_retry_wait_and_an_open_request(ask, server, latency):
    server.latency = latency
    runtime = CancellingRuntime([], when=lambda: server.requests)
    with pytest.raises(Cancelled):
        ask(lambda body: (429, {}, {"Retry-After": "60"}), runtime=runtime)
    assert len(server.requests) == 1


@pytest.mark.parametrize("keep_loaded", [False, True])
def test_ollama_is_unloaded_once_unless_it_is_to_be_kept(ask, server, keep_loaded):
    ask(lambda body: GOOD, 3, keep_loaded=keep_loaded, ollama=True)
    assert server.unloads == ([] if keep_loaded else [{"model": "m", "keep_alive": 0}])


def test_an_echoed_key_reaches_no_error_and_no_answer(ask, server):
    with pytest.raises(ServerError) as caught:
        ask(lambda body: (401, {"error": f"bad key {KEY}"}), api_key_env="STUDIO_KEY")
    assert server.headers[0]["Authorization"] == f"Bearer {KEY}"
    assert KEY not in "".join(traceback.format_exception(caught.value))
    assert ask(lambda body: completion(f'{{"word": "{KEY}"}}'), api_key_env="STUDIO_KEY") == [
        "[key]"
    ]


def test_openais_credentials_go_to_no_other_server(ask, server, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"Authorization: Bearer {KEY}\nX-Gateway: {KEY}")
    ask(lambda body: GOOD)
    assert KEY not in str(server.headers[0])


def test_a_server_on_this_computer_is_not_reached_through_a_proxy(ask, monkeypatch):
    with ChatServer() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        assert ask(lambda body: GOOD) == ["fox"]
    assert not proxy.requests


def test_a_missing_key_names_its_variable(runtime, endpoints_file, monkeypatch):
    monkeypatch.setenv("PROMPT_ATELIER_ENDPOINTS", str(endpoints_file))
    with pytest.raises(ServerError, match="Set the environment variable NOT_SET_ANYWHERE"):
        load_language_model("keyless", "m", runtime)


@pytest.fixture
def endpoints(tmp_path, monkeypatch):
    monkeypatch.setenv("PROMPT_ATELIER_ENDPOINTS", str(tmp_path / "endpoints.toml"))
    return tmp_path / "endpoints.toml"


def test_an_endpoints_file_from_notepad_adds_to_the_built_in_ones(endpoints):
    endpoints.write_bytes(b'\xef\xbb\xbf[studio]\r\nbase_url = "http://127.0.0.1:8000/v1"\r\n')
    assert {"studio", "openai", "openrouter", "ollama", "lmstudio", "llamacpp"} == set(
        load_endpoints()
    )
    with pytest.raises(ServerError, match=r"no endpoint named 'http://x'.*studio"):
        find_endpoint("http://x")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[a", "must be TOML"),
        ('[a]\nbase_url = "127.0.0.1"', "fault at base_url"),
        (f'[a]\nbase_url = "http://127.0.0.1"\napi_key = "{KEY}"', "fault at api_key"),
        (f'[a]\nbase_url = "http://127.0.0.1"\napi_key_env = "{KEY}"', "fault at api_key_env"),
    ],
)
def test_a_faulty_endpoints_file_is_explained_without_its_values(endpoints, text, message):
    endpoints.write_text(text)
    with pytest.raises(ServerError, match=message) as caught:
        load_endpoints()
    assert KEY not in str(caught.value)


def test_a_request_that_ollama_has_cut_is_an_error(server, runtime):
    def ask(characters):
        model = ServerModel("o", Endpoint(base_url=server.url, ollama=True), "m", runtime, True)
        with asking(model) as asker:
            return asker.ask([Question((Message("user", "x" * characters),), 0)], Word)[0].word

    server.script = lambda body: (200, GOOD[1] | {"usage": {"prompt_tokens": 4096}})
    assert ask(16_000) == "fox"
    with pytest.raises(ServerError, match="read only 4,096 tokens"):
        ask(45_000)
