package preflight_test

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/secretkey"
)

const placeholderFor = "unverified: it was rendered with a placeholder for "

func TestEachValueThatSatisfiesAGuardIsCompared(t *testing.T) {
	guard := guardedBy(`{{ if not (or .Values.url .Values.dsn .Values.password) }}{{ fail "no login" }}{{ end }}`)
	unlessExternal := func(object string) chart {
		return guard.and("templates/a.yaml", `{{ if not (or .Values.url .Values.dsn) }}`+object+`{{ end }}`)
	}
	sized := unlessExternal(`{apiVersion: v1, kind: ConfigMap, metadata: {name: db}, data: {a: "{{ .Values.size }}"}}`)
	fixed := unlessExternal(`{apiVersion: v1, kind: ConfigMap, metadata: {name: db}, data: {a: small}}`)
	url := placeholderFor + "url"
	password := placeholderFor + "password"
	try(t, map[string]upgrade{
		"a claim is dropped": {
			old: unlessExternal(claim), new: guard, setup: unknownValues, want: is("data-loss", url, password),
		},
		"a value is lost": {
			old: sized, new: fixed, values: "size: large", setup: unknownValues,
			want: is("lost-value size", url, password),
		},
		"nothing changes": {
			old: sized, new: sized, values: "size: large", setup: unknownValues, want: is(url, password),
		},
	})
}

func TestAnUnknownValueThatMustBeSetCanBeLost(t *testing.T) {
	atTarget := &pawlv1.RenderInput{UnknownTargets: []string{"password"}}
	reads := func(key string) chart { return data(`a: "{{ .Values.` + key + ` | default "changeme" }}"`) }
	withDefault := func(key string) chart { return reads(key).and("values.yaml", key+": changeme") }
	const assumed = placeholderFor + "password"
	lost := is("lost-value password: it has no effect any more", assumed)
	try(t, map[string]upgrade{
		"at a targetPath":       {old: reads("password"), new: reads("token"), setup: atTarget, want: lost},
		"with the same default": {old: withDefault("password"), new: withDefault("token"), setup: atTarget, want: lost},
		"behind required": {
			old: data(`a: "{{ required "x" .Values.password }}"`), new: reads("token"),
			setup: unknownValues, want: lost,
		},
		"forbidden by the schema": {
			old:   withDefault("password"),
			new:   reads("password").and("values.schema.json", `{"additionalProperties": false}`),
			setup: atTarget, want: is("schema password: the schema has no such key", assumed),
		},
		"still read":     {old: withDefault("password"), new: reads("password"), setup: atTarget, want: is(assumed)},
		"never was read": {old: data("a: b"), new: data("a: c"), setup: atTarget, want: is(assumed)},
	})
}

func TestAnObjectThatOnlyTheCandidateCreatesIsNotAssumed(t *testing.T) {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: key}}"
	guard := guardedBy(`{{ if not (lookup "v1" "Secret" "web" "key") }}{{ required "x" .Values.key }}{{ end }}`)
	try(t, map[string]upgrade{
		"its own":        {old: chart{}, new: guard.and("templates/key.yaml", secret), want: is("render")},
		"someone else's": {old: chart{}, new: guard, want: is(placeholderFor + "the Secret key")},
		"the current version's too": {
			old: chart{"templates/key.yaml": secret}, new: guard.and("templates/key.yaml", secret),
		},
	})
}

func TestMaskedKeys(t *testing.T) {
	const masked = "unverified: it was rendered with masked names"
	standIn := secretkey.StandIn("DB_PASSWORD", [secretkey.SaltSize]byte{1})
	short := secretkey.Shorten(standIn)
	refusing := func(condition string) chart {
		return guardedBy(`{{ range $k, $_ := .Values.env }}{{ if ` + condition + ` }}{{ fail $k }}{{ end }}{{ end }}`)
	}
	upperOnly := refusing(`not (regexMatch "^[A-Z_]+$" $k)`)
	schema := func(env string) chart {
		return chart{"values.schema.json": `{"properties": {"env": ` + env + `}}`}
	}
	change := func(from, to chart, want ...string) upgrade {
		return upgrade{old: from, new: to, values: "env: {" + standIn + ": x}", want: want}
	}
	passedOn := object("v1", "ConfigMap", "data: {{ toJson .Values.env }}")
	unchecked := "unverified: the key " + short + " is masked"
	try(t, map[string]upgrade{
		"passed on as they are":     change(passedOn, passedOn),
		"lost":                      change(passedOn, data(""), "lost-value env."+short),
		"a test of a prefix":        change(chart{}, refusing(`hasPrefix "DB_" $k`), masked),
		"a test of the class":       change(upperOnly, upperOnly, masked),
		"a new test of the class":   change(chart{}, upperOnly, masked),
		"a schema for the class":    change(chart{}, schema(`{"propertyNames": {"pattern": "^[A-Z_]+$"}}`), masked),
		"a schema for the name":     change(chart{}, schema(`{"propertyNames": {"pattern": "^DB_"}}`), masked, unchecked),
		"a schema that has no keys": change(chart{}, schema(`{"additionalProperties": false}`), "schema env."+short),
		"a schema with a pattern": change(chart{},
			schema(`{"patternProperties": {"^DB_": {}}, "additionalProperties": false}`), masked, unchecked),
		"a test that the masked name fails": change(chart{}, refusing(`not (hasPrefix "DB_" $k)`),
			masked, "not compared: it fails to render with a masked key"),
	})
}
