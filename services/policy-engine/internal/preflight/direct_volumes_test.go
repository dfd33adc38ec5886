package preflight_test

import "testing"

func TestDatabasesOnVolumesWithoutAClaim(t *testing.T) {
	const (
		data = "/var/lib/postgresql/data"
		host = "hostPath: {path: /srv/pg}"
		nfs  = "nfs: {server: files, path: /pg}"
		runs = "data-loss: the container db of Deployment db would run postgres:17 on "
	)
	between := func(at, oldVolume, newVolume string, want ...string) upgrade {
		running := func(image, volume string) chart {
			return podChart("db", `containers: [{name: db, image: "`+image+`", `+
				"volumeMounts: [{name: a, mountPath: "+at+"}]}], volumes: [{name: a, "+volume+"}]")
		}
		current := running("postgres:14", oldVolume)
		return upgrade{current: current, candidate: running("postgres:17", newVolume), want: want}
	}
	expectBlocks(t, map[string]upgrade{
		"the same hostPath":    between(data, host, host, runs+"the host's folder /srv/pg"),
		"the same nfs volume":  between(data, nfs, nfs, runs+"the NFS folder files:/pg"),
		"another hostPath":     between(data, host, "hostPath: {path: /srv/pg17}"),
		"the host's time zone": between("/etc/localtime", host, host),
	})
}
