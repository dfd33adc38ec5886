package preflight_test

import (
	"net"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestSchemaViolations(t *testing.T) {
	plain := configMapChart(`a: "{{ .Values.a }}"`)
	schema := "values.schema.json"
	secret := &pawlv1.RenderInput{StandIns: []string{"a"}}
	testUpgrades(t, map[string]upgrade{
		"a schema with no such key": {
			current:   plain,
			candidate: plain.with(schema, `{"properties": {"w": {"additionalProperties": false}}}`),
			values:    "w: {stray: 1}",
			want:      findings("schema w.stray: the schema has no such key"),
		},
		"a subchart's schema": {
			current: plain,
			values:  "db: {size: big}",
			want:    findings("schema db.size: got string, want integer"),
			candidate: plain.with("charts/db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}").
				with("charts/db/"+schema, `{"properties": {"size": {"type": "integer"}}}`),
		},
		"a schema that is turned off": {
			current:   plain,
			candidate: plain.with(schema, `{"required": ["b"]}`),
			settings:  &pawlv1.RenderInput{SkipSchema: true},
		},
		"a schema on a stand-in": {
			current:   plain,
			candidate: plain.with(schema, `{"properties": {"a": {"enum": ["x"]}}}`),
			values:    "a: pawl-secret-1",
			settings:  secret,
			want:      findings("unverified: the value of a is a stand-in"),
		},
		"a schema that both fail": {
			current:   plain.with(schema, `{"required": ["b"]}`),
			candidate: plain.with(schema, `{"required": ["b"]}`),
			want:      findings("unverified: the value of b fails the current"),
		},
	})
}

func TestARemoteSchemaIsNotFetched(t *testing.T) {
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	remote := `{"$ref": "http://` + listener.Addr().String() + `/s.json#/definitions/x"}`
	schema := `{"properties": {"a": {"oneOf": [` + remote + `, {"$ref": "file:///other.json"}]}, ` +
		`"b": {"type": "string"}}}`
	// The listener never accepts a connection, so a request would never end.
	testUpgrades(t, map[string]upgrade{
		"the rest applies": {
			current:   configMapChart(""),
			candidate: configMapChart("").with("values.schema.json", schema),
			values:    "{a: 1, b: 1}",
			want:      findings("note remote-schema: ", "schema b: got number, want string"),
		},
	})
}
