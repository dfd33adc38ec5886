package preflight_test

import (
	"testing"

	"github.com/pawl-dev/pawl/services/internal/secretkey"
)

func TestMaskedKeys(t *testing.T) {
	const masked = "unverified: it was rendered with masked names"
	standIn := secretkey.StandIn("DB_PASSWORD", [secretkey.SaltSize]byte{1})
	short := secretkey.Shorten(standIn)
	refusing := func(condition string) chart {
		return guardChart(`{{ range $k, $_ := .Values.env }}{{ if ` + condition + ` }}{{ fail $k }}{{ end }}{{ end }}`)
	}
	upperOnly := refusing(`not (regexMatch "^[A-Z_]+$" $k)`)
	schema := func(env string) chart {
		return chart{"values.schema.json": `{"properties": {"env": ` + env + `}}`}
	}
	change := func(from, to chart, want ...string) upgrade {
		return upgrade{current: from, candidate: to, values: "env: {" + standIn + ": x}", want: want}
	}
	passedOn := objectChart("v1", "ConfigMap", "data: {{ toJson .Values.env }}")
	unchecked := "unverified: the key " + short + " is masked"
	testUpgrades(t, map[string]upgrade{
		"passed on as they are":   change(passedOn, passedOn),
		"lost":                    change(passedOn, configMapChart(""), "lost-value env."+short),
		"a test of a prefix":      change(chart{}, refusing(`hasPrefix "DB_" $k`), masked),
		"a test of the class":     change(upperOnly, upperOnly, masked),
		"a new test of the class": change(chart{}, upperOnly, masked),
		"a schema for the class":  change(chart{}, schema(`{"propertyNames": {"pattern": "^[A-Z_]+$"}}`), masked),
		"a schema for the name": change(
			chart{},
			schema(`{"propertyNames": {"pattern": "^DB_"}}`),
			masked,
			unchecked,
		),
		"a schema that has no keys": change(chart{}, schema(`{"additionalProperties": false}`), "schema env."+short),
		"a schema with a pattern": change(chart{},
			schema(`{"patternProperties": {"^DB_": {}}, "additionalProperties": false}`), masked, unchecked),
		"a test that the masked name fails": change(chart{}, refusing(`not (hasPrefix "DB_" $k)`),
			masked, "not compared: it fails to render with a masked key"),
	})
}
