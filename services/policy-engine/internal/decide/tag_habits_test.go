package decide_test

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
)

func TestTheHabitsOfPopularImages(t *testing.T) {
	const (
		nginx = "1.27.1-alpine3.19 1.27.2-alpine3.19 1.27.2-alpine3.20 1.27.3-alpine3.20 " +
			"1.27.3-alpine 1.27.3 1.28-alpine3.21"
		minio = "RELEASE.2025-05-04T23-01-00Z RELEASE.2025-09-07T16-13-09Z RELEASE.2025-09-07T16-13-09Z-cpuv1 " +
			"RELEASE.2026-01-02T03-04-05Z RELEASE.2026-01-03T00-00-00Z.fips " +
			"RELEASE.2026-02-01T00-00-00Z.hotfix.7a8b9c0d"
	)
	cases := []struct{ name, current, policy, tags, want string }{
		{"a counter after a name", "v1.30.3-k3s1", "patch", "v1.30.3-k3s2 v1.30.3-k3s3-arm64", "v1.30.3-k3s2"},
		{
			"no pre-release before a counter",
			"v1.30.3-k3s1", "major", "v1.30.4-k3s1 v1.30.5-rc1-k3s1 v1.30.4-k3s2-rc1", "v1.30.4-k3s1",
		},
		{"the latest date", "RELEASE.2025-05-04T21-44-30Z", "major", minio, "RELEASE.2026-01-02T03-04-05Z"},
		{"a date in this year", "RELEASE.2025-05-04T21-44-30Z", "minor", minio, "RELEASE.2025-09-07T16-13-09Z"},
		{"later on one day", "RELEASE.2025-05-04T21-44-30Z", "patch", minio, "RELEASE.2025-05-04T23-01-00Z"},
		{"out of a security fix", "13.0.1-security-01", "patch", "13.0.1 13.0.2 13.0.3-ubuntu", "13.0.2"},
		{"not back out of a security fix", "13.0.1-security-01", "major", "13.0.1", ""},
		{
			"into a security fix",
			"13.0.1", "patch", "13.0.1-security-01 13.0.1-security-02-ubuntu", "13.0.1-security-01",
		},
		{"not into a hotfix", "2.1.0", "major", "2.1.0-hotfix1 2.2.0-patch-1", ""},
		{"out of a hotfix", "2.1.0-hotfix1", "patch", "2.1.0-hotfix2 2.1.1", "2.1.1"},
		{"a second version's major is no patch", "16.4-0.4.2", "patch", "16.4-1.4.2", ""},
		{"a second version's patch", "16.4-0.4.2", "patch", "16.4-0.4.10 16.4-0.5.0", "16.4-0.4.10"},
		{"a second version's major", "16.4-0.4.2", "major", "16.4-1.4.2 16.4-2.0.0-rc1", "16.4-1.4.2"},
		{"a second version never falls", "16.4-0.4.2", "major", "17.0-0.3.0", ""},
		{"a base image under patch", "1.27.0-alpine3.19", "patch", nginx, "1.27.2-alpine3.19"},
		{"a base image under minor", "1.27.0-alpine3.19", "minor", nginx, "1.27.3-alpine3.20"},
		{"a base image under a range of patches", "1.27.0-alpine3.19", "~1.27", nginx, "1.27.2-alpine3.19"},
		{"a base image under a range of minors", "1.27.0-alpine3.19", "^1.27", nginx, "1.27.3-alpine3.20"},
		{"no base image where there was none", "1.27.0-alpine", "major", nginx, "1.27.3-alpine"},
		{
			"a distribution under minor",
			"7.2.4-debian-11-r3", "minor", "7.2.4-debian-11-r12 7.2.5-debian-12-r0 7.2.5", "7.2.4-debian-11-r12",
		},
		{
			"a distribution under major",
			"7.2.4-debian-11-r3", "major", "7.2.4-debian-11-r12 7.2.5-debian-12-r0 7.2.6", "7.2.5-debian-12-r0",
		},
		{
			"a packager's counter",
			"4.0.9.2332-ls253", "major",
			"4.0.10.2544-ls260 4.0.10.2544-ls99 develop-4.0.11.2680-ls300 amd64-4.0.11.2680-ls261 version-4.0.11.2680",
			"4.0.10.2544-ls260",
		},
		{"a runtime stays", "2.462.1-lts-jdk17", "major", "2.462.2-lts-jdk17 2.479.1-lts-jdk21", "2.462.2-lts-jdk17"},
		{
			"a runtime after a dash stays",
			"3.9.6-eclipse-temurin-17", "major", "3.9.9-eclipse-temurin-17 3.9.9-eclipse-temurin-21",
			"3.9.9-eclipse-temurin-17",
		},
		{"a database's major stays", "2.16.1-pg16", "major", "2.17.0-pg16 2.17.1-pg17", "2.17.0-pg16"},
		{"a processor stays", "1.0.0-arm32v6", "major", "1.0.0-arm32v7 1.1.0-arm64v8", ""},
		{"no milestone", "10.1.30-jdk21", "major", "10.1.31-jdk21 11.0.0-M26-jdk21", "10.1.31-jdk21"},
		{"no nightly", "1.2.3", "major", "1.2.4-nightly.20250109 1.2.4-20250109 1.3.0-SNAPSHOT", ""},
		{"no commit after a date", "1.2.3-20250109", "major", "1.2.3-20250201 1.2.4-abc1234", "1.2.3-20250201"},
		{
			"a dated base image",
			"bookworm-20240904-slim", "major", "bookworm-20241016-slim trixie-20241111-slim", "bookworm-20241016-slim",
		},
		{"an update of Java 8", "8u412-b08-jre", "patch", "8u422-b05-jre 8u432-b06-jdk 11-jre", "8u422-b05-jre"},
	}
	table := tagCases{}
	for _, c := range cases {
		entry := table[c.name]
		entry.current = c.current
		entry.policy = c.policy
		entry.tags = c.current + " " + c.tags
		entry.want = "current"
		if c.want != "" {
			entry.want = "update " + c.want
		}
		table[c.name] = entry
	}
	runTagCases(t, table)
}

func TestASecondVersionsStepCountsForRules(t *testing.T) {
	const rule = "{match: {update: major}, hold: ask the database team}"
	decidetest.Workload("16.4-0.4.2", "16.4-1.4.2", "images=major").Rules(rule).Expect(t, "held", "database team")
	decidetest.Workload("16.4-0.4.2", "16.4-0.4.3", "images=major").Rules(rule).Expect(t, "update 16.4-0.4.3", "")
}

func TestTheReasonAdmitsTagsThatCannotBeRanked(t *testing.T) {
	for tags, want := range map[string]string{
		"1.2.3-jdk17 1.2.3-jdk21":            "skipped 1.2.3-jdk21, which has another variant than 1.2.3-jdk17",
		"1.2.3-foo9 1.2.3-foo10":             "skipped 1.2.3-foo10",
		"1.1.1v 1.1.1w":                      "skipped 1.1.1w",
		"1.2.3 1.2.3-1":                      "skipped 1.2.3-1",
		"1.2.3-fffffff 1.2.3-abc1234":        "hashes have no order",
		"1.2.3 v1.9.0 v1.10.0 2.0.0-slim":    "skipped v1.10.0",
		"16.4-0.4.2 17.0-0.3.0":              "a lower second version than 16.4-0.4.2",
		"1.2.3 1.2.3-alpine3.20 1.2.3-slim":  "",
		"1.2.3 v1.2.3 1.2.3-abc1234 1.2 1":   "",
		"1.2.3-alpine 1.2.3-alpine3.20 edge": "",
		"1.2.3-jdk21 1.2.3-jdk17":            "",
	} {
		f := decidetest.Workload(strings.Fields(tags)[0], tags, "images=major")
		reason := f.Expect(t, "current", want).Decisions[0].GetReason()
		if saysNothing := strings.Contains(reason, "nothing newer"); saysNothing != (want == "") {
			t.Errorf("for %s, the reason is %q", tags, reason)
		}
	}
}

func TestChartBuildsAreOrderedByTheirNumbers(t *testing.T) {
	const versions = "104.0.0+up1.0.1 104.1.0+up1.0.10 104.1.0+up1.0.10-rc1 104.1.0+up1.0.2"
	at := func(current string) *decidetest.Fixture {
		return decidetest.New(decidetest.HelmIndex, current).
			Feed("prod", "shop", "chart=minor").
			Publish("shop", versions)
	}
	at("104.0.0+up1.0.1").Expect(t, "update 104.1.0+up1.0.10", "")
	at("104.1.0+up1.0.2").Expect(t, "current", "skipped 104.1.0+up1.0.10, which is another build of this version")
	at("104.1.0+up1.0.10").Expect(t, "current", "nothing newer is published")
}
