"""Checks requests and replies against GitHub's published OpenAPI and GraphQL schemas."""

import json
import re

import graphql
from openapi_schema_validator import OAS30Validator


class Violation(Exception):
    pass


class Schemas:
    def __init__(self, folder):
        self.api = json.loads((folder / "generated/api.github.com.json").read_bytes())
        self.graph = graphql.build_schema((folder / "schema.graphql").read_text(), assume_valid=True)

    def resolve(self, node):
        while "$ref" in node:
            _, _, kind, name = node["$ref"].split("/")
            node = self.api["components"][kind][name]
        return node

    def check(self, schema, value, what):
        validator = OAS30Validator({"allOf": [schema], "components": self.api["components"]})
        for error in validator.iter_errors(value):
            raise Violation(f"{what}: {error.json_path}: {error.message[:300]}")

    def check_request(self, method, template, query, body):
        operation = self.api["paths"][template].get(method.lower())
        if not operation:
            raise Violation(f"there is no {method} {template}")
        known = {it["name"]: it["schema"] for it in map(self.resolve, operation.get("parameters", []))}
        for name, value in query.items():
            if name not in known:
                raise Violation(f"{template} has no parameter {name}")
            is_number = known[name].get("type") == "integer"
            self.check(known[name], int(value) if is_number else value, f"{name} of {template}")
        if body is not None:
            schema = self.resolve(operation["requestBody"]["content"]["application/json"]["schema"])
            if unknown := set(body) - set(schema.get("properties", body)):
                raise Violation(f"{method} {template} takes no {unknown}")
            self.check(schema, body, f"the request {method} {template}")

    def complete_reply(self, method, template, status, value):
        """Returns `value` with every required field filled in, once that has passed the schema."""
        responses = self.api["paths"][template][method.lower()]["responses"]
        if str(status) not in responses:
            raise Violation(f"{method} {template} never answers {status}")
        content = self.resolve(responses[str(status)]).get("content")
        if not content:
            return None
        schema = content["application/json"]["schema"]
        reply = self.fill(schema, value)
        self.check(schema, reply, f"the reply to {method} {template}")
        return reply

    def fill(self, schema, given):
        """Keeps only the fields that the schema names, so that a made-up one cannot reach Ralph."""
        schema = self.resolve(schema)
        if parts := schema.get("allOf"):
            return {name: value for part in parts for name, value in self.fill(part, given).items()}
        if choices := schema.get("oneOf") or schema.get("anyOf"):
            wanted = "object" if isinstance(given, dict) else "string"
            return self.fill(next((it for it in choices if self.resolve(it).get("type") == wanted), choices[0]), given)
        if given is None and schema.get("nullable"):
            return None
        if schema.get("type") == "array":
            return [self.fill(schema["items"], item) for item in given or []]
        if "properties" in schema:
            given, fields = given or {}, schema["properties"]
            names = [name for name in fields if name in schema.get("required", []) or given.get(name) is not None]
            return {name: self.fill(fields[name], given.get(name)) for name in names}
        if given is not None:
            return given
        return schema.get("enum", [{"string": "", "integer": 0, "boolean": False}.get(schema.get("type"), {})])[0]

    def check_mutation(self, query):
        """Returns the mutation's name."""
        for error in graphql.validate(self.graph, graphql.parse(query)):
            raise Violation(f"GraphQL: {error.message}")
        return re.search(r"\{\s*(\w+)", query)[1]
