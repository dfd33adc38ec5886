package preflight_test

import (
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const claimTemplate = "serviceName: db, volumeClaimTemplates: [{metadata: {name: data}, " +
	"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],"

func statefulSetChart(spec, pod string) chart {
	return chart{"templates/pod.yaml": workload("StatefulSet", "db", spec, pod)}
}

func TestDatabasesOnTheirVolumes(t *testing.T) {
	running := func(image string) chart {
		return statefulSetChart(claimTemplate,
			`containers: [{name: db, image: "`+image+`", volumeMounts: [{name: data, mountPath: /data}]}]`)
	}
	between := func(from, to string, want ...string) upgrade {
		return upgrade{current: running(from), candidate: running(to), want: want}
	}
	withoutVolume := func(image string) chart { return podChart("db", `containers: [{name: db, image: "`+image+`"}]`) }
	expectBlocks(t, map[string]upgrade{
		"takes postgres from 14 to 17 on the same volume": between("postgres:14.9", "postgres:17.2",
			"data-loss: the container db of StatefulSet db would run postgres:17.2 on PersistentVolumeClaim data-db-0"),
		"a minor of postgres":         between("postgres:14.9", "postgres:14.12-alpine"),
		"postgres 9.5 to 9.6":         between("postgres:9.5", "postgres:9.6", "data-loss"),
		"another publisher's image":   between("postgres:14", "bitnami/postgresql:15.1.0-debian-11-r0", "data-loss"),
		"an extension's own major":    between("timescale/timescaledb:1.7.5-pg12", "timescale/timescaledb:2.0.0-pg12"),
		"postgres under an extension": between("pgvector/pgvector:pg15", "pgvector/pgvector:pg16", "data-loss"),
		"a tag that has no version":   between("postgres:14", "postgres:latest"),
		"an exporter":                 between("postgres-exporter:14", "postgres-exporter:15"),
		"the next series of MongoDB":  between("mongo:4.4", "mongo:5.0"),
		"MongoDB skips a series":      between("mongo:4.4", "mongo:6.0", "data-loss"),
		"MySQL skips a series":        between("mysql:5.7", "mysql:8.4", "data-loss"),
		"postgres without a volume":   {current: withoutVolume("postgres:14"), candidate: withoutVolume("postgres:17")},
		"the user goes back": {
			current:   running("postgres:{{ .Values.tag }}"),
			candidate: running("postgres:{{ .Values.tag }}"),
			values:    "tag: 17",
			newValues: "tag: 14",
		},
	})
}

func TestObjectsThatHoldData(t *testing.T) {
	const pod = `containers: [{name: db, image: "app:1"}]`
	custom := func(kind, name string) chart {
		return chart{"templates/db.yaml": "{apiVersion: postgresql.cnpg.io/v1, kind: " + kind +
			", metadata: {name: " + name + "}, spec: {instances: 1}}"}
	}
	cluster := &pawlv1.Cluster{ApiVersions: []string{"postgresql.cnpg.io/v1"}}
	const firstClaim = "volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-0}}]"
	const mounting = `containers: [{name: db, image: "app:1", volumeMounts: [{name: data, mountPath: /data}]}]`
	expectBlocks(t, map[string]upgrade{
		"renames an operator's database object": {
			current:   custom("Cluster", "db"),
			candidate: custom("Cluster", "shop-db"),
			cluster:   cluster,
			want:      findings("data-loss: Helm would delete Cluster db, and the data that its operator keeps"),
		},
		"renames an operator's object that holds no data": {
			current:   custom("Pooler", "db"),
			candidate: custom("Pooler", "shop-db"),
			cluster:   cluster,
		},
		"turns a StatefulSet with no claims into a Deployment": {
			current:   statefulSetChart("serviceName: db,", pod),
			candidate: podChart("db", pod),
		},
		"turns a StatefulSet with claims into a Deployment": {
			current:   statefulSetChart(claimTemplate, mounting),
			candidate: podChart("db", pod),
			want:      findings("data-loss: Helm would delete StatefulSet db"),
		},
		"a Deployment that takes the StatefulSet's claim over": {
			current:   statefulSetChart(claimTemplate, mounting),
			candidate: podChart("db", mounting+", "+firstClaim),
		},
	})
}

func TestMountsOfClaims(t *testing.T) {
	const claimed = "persistentVolumeClaim: {claimName: files}"
	mounting := func(container, mount, volume string) chart {
		return podChart("shop", "containers: [{name: app, "+container+", volumeMounts: [{name: data, "+mount+"}]}], "+
			"volumes: [{name: data, "+volume+"}]")
	}
	const image = `image: "app:1"`
	from := func(candidate chart, want ...string) upgrade {
		return upgrade{current: mounting(image, "mountPath: /srv/data", claimed), candidate: candidate, want: want}
	}
	const start = "data-loss: the container app of Deployment shop " +
		"had the data of PersistentVolumeClaim files at /srv/data"
	movedWith := func(kind, content string, want ...string) upgrade {
		settings := "{apiVersion: v1, kind: " + kind + ", metadata: {name: settings}, " + content + "}"
		return from(mounting(image, "mountPath: /data", claimed).with("templates/settings.yaml", settings), want...)
	}
	expectBlocks(t, map[string]upgrade{
		"another path in a Secret's data":     movedWith("Secret", `data: {a: {{ b64enc "dir=/data" }} }`),
		"another path in binaryData":          movedWith("ConfigMap", `binaryData: {a: {{ b64enc "dir=/data" }} }`),
		"another path at the start of a line": movedWith("ConfigMap", `data: {a: "dirs:\n/data\n"}`),
		"another path after a tab in an argument": from(
			mounting(image+`, args: ["dir\t/data"]`, "mountPath: /data", claimed)),
		"a Secret that names the old path": movedWith("Secret", `data: {a: {{ b64enc "dir=/srv/data" }} }`,
			start+", and now mounts it at /data"),
		"an empty folder in its place": from(mounting(image, "mountPath: /srv/data", "emptyDir: {}"),
			start+", and nothing mounts that claim"),
		"a new subPath": from(mounting(image, "mountPath: /srv/data, subPath: app", claimed),
			start+", where it now gets the volume's folder /app"),
		"another path for the same program": from(mounting(image, "mountPath: /data", claimed),
			start+", and now mounts it at /data"),
		"another path that a setting names": from(mounting(image+", args: [--dir=/data]", "mountPath: /data", claimed)),
		"another path for another image":    from(mounting(`image: "app:2"`, "mountPath: /data", claimed)),
		"a trailing slash":                  from(mounting(image, "mountPath: /srv/data/", claimed)),
		"the same files through the parent": {
			current:   mounting(image, "mountPath: /srv/data, subPath: data", claimed),
			candidate: mounting(image, "mountPath: /srv", claimed),
		},
	})
}

func TestNamesMadeFromUnknownValues(t *testing.T) {
	const (
		variable = "pawl-unknown-APP"
		secret   = "pawl-secret-0123456789abcdef"
		plain    = "{{ .Values.name }}"
		lowered  = "{{ .Values.name | lower }}"
		doubt    = "not compared: the name of a PersistentVolumeClaim depends on the value name,"
		deletion = "data-loss"
	)
	// The ConfigMap keeps the value in use, whatever becomes of the claim.
	base := configMapChart(`a: "{{ .Values.name }}"`)
	claimNamed := func(name string) chart {
		return base.with("templates/claim.yaml", strings.Replace(claim, "name: data", `name: "`+name+`"`, 1))
	}
	mounting := func(name string) chart {
		return podChart("shop", `containers: [{name: app, image: "app:1", volumeMounts: [{name: a, mountPath: /a}]}], `+
			`volumes: [{name: a, persistentVolumeClaim: {claimName: "`+name+`"}}]`)
	}
	between := func(current, candidate chart, value, want string) upgrade {
		return upgrade{current: current, candidate: candidate, values: "name: " + value, want: findings(want)}
	}
	expectBlocks(t, map[string]upgrade{
		"lower on a variable":     between(claimNamed(plain+"-data"), claimNamed(lowered+"-data"), variable, doubt),
		"trunc on a stand-in":     between(claimNamed(plain), claimNamed("{{ trunc 20 .Values.name }}"), secret, doubt),
		"a fixed name before":     between(claimNamed("data"), claimNamed(plain), secret, doubt),
		"lower on a mounted name": between(mounting(plain), mounting(lowered), variable, doubt),
		"a dropped claim":         between(claimNamed(plain), base, secret, deletion),
		"another fixed word":      between(claimNamed(plain+"-data"), claimNamed(plain+"-files"), secret, deletion),
		"an unrelated new claim":  between(claimNamed("data"), claimNamed(plain+"-cache"), secret, deletion),
	})
}
