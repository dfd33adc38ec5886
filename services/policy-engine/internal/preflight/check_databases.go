package preflight

import (
	"fmt"
	gopath "path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// database is a server whose files do not carry over between some of its versions.
type database struct {
	name string
	// images are the last segments of the repositories that hold the server.
	images []string
	// versionInTag captures the server's major, and its minor if the tag has that.
	versionInTag *regexp.Regexp
	// earlyFormats lists the versions that began a new format, oldest first. After the last, each major begins one.
	earlyFormats []serverVersion
	// maxStep is how many formats the server can move its files forward by itself.
	maxStep int
}

// serverVersion is the first two numbers of a database's version.
type serverVersion struct{ major, minor int }

var (
	leadingVersion = regexp.MustCompile(`^v?(\d{1,2})(?:\.(\d+))?(?:$|[-_.])`)
	// postgresVersion is for the images of extensions, whose tags start with the extension's own version.
	postgresVersion = regexp.MustCompile(`(?:^|-)pg(\d\d)(?:\.(\d+))?(?:$|[-_.])`)
	postgresFormats = []serverVersion{{9, 4}, {9, 5}, {9, 6}, {10, 0}}
)

var databases = []database{
	{
		name:         "PostgreSQL",
		images:       []string{"postgres", "postgresql", "postgresql-repmgr", "postgis"},
		versionInTag: leadingVersion,
		earlyFormats: postgresFormats,
	},
	{
		name:         "PostgreSQL",
		images:       []string{"pgvector", "pgvecto-rs", "vchord-postgres", "timescaledb", "timescaledb-ha"},
		versionInTag: postgresVersion,
		earlyFormats: postgresFormats,
	},
	{
		name:         "MongoDB",
		images:       []string{"mongo", "mongodb", "mongodb-community-server", "percona-server-mongodb"},
		versionInTag: leadingVersion,
		earlyFormats: []serverVersion{{3, 4}, {3, 6}, {4, 0}, {4, 2}, {4, 4}, {5, 0}},
		maxStep:      1,
	},
	{
		name:         "MySQL",
		images:       []string{"mysql", "mysql-server", "percona-server"},
		versionInTag: leadingVersion,
		earlyFormats: []serverVersion{{5, 6}, {5, 7}, {8, 0}, {8, 4}, {9, 0}},
		maxStep:      1,
	},
	{
		name:         "Elasticsearch",
		images:       []string{"elasticsearch", "elasticsearch-oss"},
		versionInTag: leadingVersion,
		earlyFormats: []serverVersion{{5, 0}},
		maxStep:      1,
	},
	{
		name:         "InfluxDB",
		images:       []string{"influxdb"},
		versionInTag: leadingVersion,
		earlyFormats: []serverVersion{{1, 0}},
	},
}

// server is the database that an image runs.
type server struct {
	database
	// format numbers the formats of the database's files, in order.
	format int
}

// serverIn returns false for an image that is no known database, or whose tag does not tell the format.
func serverIn(image string) (server, bool) {
	ref := parseImage(image)
	for _, db := range databases {
		match := db.versionInTag.FindStringSubmatch(ref.tag)
		if match != nil && slices.Contains(db.images, gopath.Base(ref.repository)) {
			format := db.formatOf(match[1], match[2])
			return server{database: db, format: format}, format >= 0
		}
	}
	return server{}, false
}

// formatOf returns the number of a version's format, or -1 if that is not known. minorText may be empty.
func (db database) formatOf(majorText, minorText string) int {
	major, _ := strconv.Atoi(majorText)
	minor, err := strconv.Atoi(minorText)
	last := len(db.earlyFormats) - 1
	if major >= db.earlyFormats[last].major {
		return last + major - db.earlyFormats[last].major
	}
	// A tag without a minor stands for the newest minor.
	isNewestMinor := err != nil
	for i, first := range slices.Backward(db.earlyFormats) {
		if first.major == major && (isNewestMinor || first.minor <= minor) {
			return i
		}
	}
	return -1
}

// checkDatabases blocks an upgrade that starts a database on a volume whose files the new version cannot open.
func (r *run) checkDatabases() {
	after := dataMountsIn(r.candidate.objects)
	for _, old := range dataMountsIn(r.currentObjects()) {
		for _, m := range after {
			hasNewImage := m.container.Text("image") != old.container.Text("image")
			if m.claim == old.claim && hasNewImage && old.holdsDatabase() && m.holdsDatabase() {
				r.compareServers(old, m, after)
			}
		}
	}
}

// holdsDatabase is false for a container that uses a database's image only as a client that makes backups.
func (m mount) holdsDatabase() bool {
	names := m.container.name() + " " + m.path
	return m.holdsServersData() && !strings.Contains(names, "backup") && !strings.Contains(names, "dump")
}

// compareServers takes a claim's mount before and after the upgrade, and all of the candidate's mounts.
func (r *run) compareServers(old, m mount, all []mount) {
	oldImage := old.container.Text("image")
	newImage := m.container.Text("image")
	from, wasServer := serverIn(oldImage)
	to, isServer := serverIn(newImage)
	step := to.format - from.format
	if !wasServer || !isServer || from.name != to.name || (step >= 0 && step <= to.maxStep) {
		return
	}
	message := fmt.Sprintf("%s would run %s on %s, whose files %s wrote, and %s cannot open them",
		m.container, newImage, m.claim, oldImage, to.name)
	convertsFiles := func(other mount) bool {
		names := other.container.name() + " " + other.container.Text("image") + " " + other.container.workload.ID.Name
		return other.claim == m.claim && !other.holdsServersData() && strings.Contains(names, "upgrade")
	}
	switch {
	case step < 0:
		// Going back is the remedy when the newer server has refused to start, and so has not touched the files.
		r.note(DataLoss, message+", unless the newer version never started")
	case slices.ContainsFunc(all, convertsFiles):
		r.note(DataLoss, message+" until the chart's upgrade step has converted them")
	default:
		r.block(DataLoss, r.valueNaming(parseImage(newImage).tag),
			message+"; keep the image's tag in the values, or migrate the data and accept this version")
	}
}
