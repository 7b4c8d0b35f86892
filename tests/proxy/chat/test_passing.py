def test_the_list_of_models_merges_every_upstream(user, upstream):
    upstream.pages["/other/v1/models"] = {"data": [{"id": "big", "owned_by": "them"}]}
    names = [model["id"] for model in user.request("GET", "/v1/models").json()["data"]]
    assert names == ["small", "other/big", "chat-only", "bridged/test-model", "test-model", "memstrata-echo"]
    assert user.request("GET", "/v1/models/other/big").json() == {"id": "other/big", "owned_by": "them"}
    assert user.request("GET", "/v1/models/none").status_code == 404


def test_embeddings_go_to_their_models_upstream(user, upstream):
    upstream.pages["/other/v1/embeddings"] = lambda asked: [asked.body, asked.headers["authorization"], asked.query]
    response = user.request("POST", "/v1/embeddings?v=1", {"model": "other/e", "input": "x"})
    assert response.json() == [{"model": "e", "input": "x"}, "Bearer key-of-other", "v=1"]


def test_an_upload_arrives_whole(user, upstream):
    upstream.pages["/other/v1/audio/transcriptions"] = {"text": "Hello"}
    sound = bytes(range(256)) * 100
    assert user.openai().audio.transcriptions.create(model="other/ear", file=("a.wav", sound)).text == "Hello"
    received = upstream.received[-1]
    assert sound in received.raw and b'name="model"\r\n\r\near\r\n' in received.raw
    assert received.headers["content-type"].startswith("multipart/form-data; boundary=")


def test_an_error_passes_and_a_path_cannot_leave_its_route(user, upstream):
    assert user.request("POST", "/v1/moderations", {"input": "x"}).json() == {
        "error": {"message": "No route /v1/moderations"}
    }
    assert user.request("GET", "/v1/audio/%2e%2e/models").status_code == 404
    assert upstream.received[-1].path == "/v1/moderations"
