"""The Python client, and what it does on the caller's machine: walks, manifests, uploads and pruning."""

from intarsia.client.client import Client as Client
