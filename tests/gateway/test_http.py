"""A real `intarsia serve`: HTTP/JSON, keys, TLS, metrics and logs."""

import base64
import io
import json
import subprocess

import httpx
import numpy as np
import pytest
import trustme
from figures import DISC_AND_BAR, encode, write_folder
from google.protobuf.json_format import ParseDict
from openapi_spec_validator import validate
from PIL import Image
from processes import Served, run
from stacks import serving

from intarsia import Client, Upload
from intarsia.errors import PermissionDeniedError, UnauthenticatedError
from intarsia.rpc.call import current_call
from intarsia.v1 import intarsia_pb2 as api


def noise_file(side):
    return encode(
        Image.fromarray(np.random.default_rng(0).integers(0, 255, (side, side, 3), np.uint8)), compress_level=0
    )


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    write_folder(folder / "images", 5)
    with Served(folder, folder / "images", INTARSIA_MAX_IMAGE_MIB="8") as server:
        yield server


@pytest.fixture
def http(served):
    with httpx.Client(base_url=served.url, timeout=120) as client:
        yield client


def test_json_forms_and_query_strings_reach_the_same_api(http, served, tmp_path):
    assert http.post("/v1/CreateCollection", json={"name": "web"}).json()["preview_size"] == 256
    (tmp_path / "a.png").write_bytes(DISC_AND_BAR)
    form = ["collection=web", "image.id=007", f"image.data=@{tmp_path}/a.png", "image.metadata.price.number=5"]
    curl = [
        "curl",
        "-sS",
        "--fail-with-body",
        f"{served.url}/v1/UpsertImage",
        *(part for field in form for part in ("-F", field)),
    ]
    assert json.loads(subprocess.run(curl, check=True, capture_output=True).stdout)["outcome"] == "CREATED"

    query = {"image": base64.b64encode(DISC_AND_BAR).decode()}
    by_json = http.post("/v1/Search", json={"collection": "web", "query": query, "topK": 1}).json()
    by_form = http.post(
        "/v1/Search?collection=web", data={"filter.expression": "price = 5"}, files={"query.image": DISC_AND_BAR}
    )
    by_get = http.get("/v1/Search", params={"collection": "web", "query.id": "007", "mode": "SIMILAR", "exact": "true"})
    assert by_json == by_form.json() == by_get.json()
    assert by_json["results"][0]["metadata"] == {"price": {"number": 5}}
    assert ParseDict(by_json, api.SearchResponse()).results[0].explanation.pairs

    preview = http.get("/v1/GetPreview", params={"collection": "web", "id": "007"})
    assert (preview.headers["content-type"], Image.open(io.BytesIO(preview.content)).size) == ("image/jpeg", (128, 128))


def test_streams_are_lines_of_json(http):
    lines = [
        {"collection": "default", "images": [{"id": "x", "data": "AAAA"}]},
        {"images": [{"id": "y"}]},
        {"collection": "b"},
    ]
    body = "\n".join(map(json.dumps, lines))
    reply = http.post("/v1/UpsertImages", content=body, headers={"content-type": "application/x-ndjson"})
    first, second, last = map(json.loads, reply.text.splitlines())
    assert (first["id"], second["outcome"], last["error"]["status"]) == ("x", "FAILED", "INVALID_ARGUMENT")


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/v1/GetCollection", '{"name": "nowhere"}', 404, "nowhere"),
        ("/v1/CreateCollection", '{"name": "default"}', 409, "already"),
        ("/v1/search", "", 404, "/openapi.json"),
        ("/v1/Search", "{", 400, "cannot read"),
        ("/v1/Search", "[1]", 400, "cannot read"),
        ("/v1/Search", '{"top": 3}', 400, "top"),
        ("/v1/Search?query.image=/etc/hostname", "", 400, "as a file"),
        ("/v1/Search?top_k=many", "", 400, "many"),
    ],
)
def test_errors_have_a_status_and_a_cause(http, path, body, status, cause):
    reply = http.post(path, content=body)
    assert (reply.status_code, cause in reply.json()["error"]["message"]) == (status, True)


def test_a_body_past_the_limit_is_refused(http):
    chunks = (b" " * 2**20 for _ in range(60))
    assert http.post("/v1/Search", content=chunks).status_code == 413


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "shop.example"},
        {"origin": "https://shop.example"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
    ],
)
def test_another_site_cannot_use_a_keyless_gateway(http, served, headers):
    assert http.post("/v1/DeleteCollection", json={"name": "default"}, headers=headers).status_code == 403
    assert http.get("/v1/ListCollections", headers=headers).status_code == 403
    assert http.get("/v1/DeleteCollection?name=default").is_client_error
    assert http.get("/v1/CountImages?collection=default", headers={"origin": served.url}).json() == {"count": "5"}


def test_the_openapi_description_is_valid_and_whole(http):
    description = http.get("/openapi.json").json()
    validate(description)
    assert len(description["paths"]) == len(api.DESCRIPTOR.services_by_name["Intarsia"].methods)
    assert "10,000" in description["components"]["schemas"]["SearchRequest"]["properties"]["top_k"]["description"]


def test_metrics_time_each_stage(http):
    http.post("/v1/Search?collection=default", files={"query.image": DISC_AND_BAR}).raise_for_status()
    metrics = http.get("/metrics").text
    assert all(
        f'intarsia_stage_seconds_count{{stage="{stage}"}}' in metrics for stage in ("query", "candidates", "rank")
    )
    assert 'intarsia_call_seconds_count{method="Search",service="gateway",status="OK"}' in metrics


def test_keys_and_tls_guard_grpc_and_http_alike(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    keys = {"INTARSIA_API_KEY": "s3cret-old, s3cret-new", "INTARSIA_READ_KEY": "s3cret-read"}
    with Served(tmp_path, INTARSIA_TLS_CERT=str(tmp_path / "server.pem"), ca=tmp_path / "ca.pem", **keys) as server:

        def connect(key):
            return Client(server=server.address, api_key=key, tls_ca=tmp_path / "ca.pem")

        def status(path, key, method="GET"):
            headers = {"authorization": f"Bearer {key}"} if key else {}
            return httpx.request(method, server.url + path, headers=headers, verify=server.trust).status_code

        connect("s3cret-new").create_collection("a")
        connect("s3cret-old").upsert("a", "x", DISC_AND_BAR)
        assert connect("s3cret-read").get_preview("a", "x").data
        with pytest.raises(PermissionDeniedError):
            connect("s3cret-read").delete_images("a", "x")
        for key in None, "s3cret":
            with pytest.raises(UnauthenticatedError):
                connect(key).get_preview("a", "x")
        for path in "/v1/GetPreview?collection=a&id=x", "/metrics":
            assert [status(path, key) for key in (None, "wrong", "s3cret-read", "s3cret-new")] == [401, 401, 200, 200]
        assert [status("/v1/DeleteCollection?name=a", key, "POST") for key in ("s3cret-read", "s3cret-new")] == [
            403,
            200,
        ]
    assert "s3cret" not in server.log.read_text()
    assert {"UNAUTHENTICATED", "OK"} <= {json.loads(line).get("status") for line in server.log.read_text().splitlines()}


@pytest.mark.parametrize(
    ("command", "needed"), [(["serve"], "INTARSIA_API_KEY"), (["service", "matcher"], "INTARSIA_SECRET")]
)
def test_nothing_listens_beyond_loopback_without_a_key(command, needed):
    assert needed in run(*command, "--host", "0.0.0.0", code=1).stderr


def test_an_internal_service_wants_the_secret(tmp_path):
    with (
        serving("indexer", data=tmp_path, secret="right") as indexer,
        serving("gateway", indexer=indexer, extractor=indexer, matcher=indexer, secret="wrong") as gateway,
        pytest.raises(UnauthenticatedError, match="INTARSIA_SECRET"),
    ):
        Client(server=gateway).list_collections()


def test_one_request_id_follows_a_search_through_every_service(remote, monkeypatch):
    remote.create_collection("traced")
    remote.upsert("traced", "a", DISC_AND_BAR)
    seen = []
    monkeypatch.setattr(
        "intarsia.rpc.reception.log.info",
        lambda _, extra: seen.append((extra["fields"]["service"], current_call.get().request_id)),
    )
    remote.search("traced", DISC_AND_BAR)
    assert {service for service, _ in seen} == {"gateway", "extractor", "indexer", "matcher"}
    assert len({request_id for _, request_id in seen} - {""}) == 1


def test_images_up_to_the_limit_pass_over_http(http):
    http.post("/v1/CreateCollection?name=large")
    large = noise_file(1650)
    assert 7.5 * 2**20 < len(large) < 8 * 2**20
    upsert = "/v1/UpsertImage?collection=large&image.id=noise"
    assert http.post(upsert, files={"image.data": large}).json()["outcome"] == "CREATED"
    found = http.post("/v1/Search?collection=large", json={"query": {"image": base64.b64encode(large).decode()}})
    assert found.json()["results"][0]["id"] == "noise"
    assert http.post(upsert, files={"image.data": large + bytes(2**20)}).json()["error"]["reason"] == "IMAGE_TOO_LARGE"


def test_messages_above_four_megabytes_pass_every_hop(remote):
    large = noise_file(1400)
    remote.create_collection("large")
    remote.upsert("large", "noise", large)
    list(remote.upsert_many("large", [Upload(str(n), DISC_AND_BAR, {"essay": "x" * 60_000}) for n in range(80)]))
    response = remote.search("large", large, top_k=100)
    assert min(len(large), response.ByteSize()) > 4 * 2**20
    assert response.results[0].id == "noise"
    remote.delete_collection("large")
