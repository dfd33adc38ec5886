package imagepolicy_test

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/scanner/internal/imagepolicy"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

func object(t *testing.T, spec string) *gitops.Object {
	t.Helper()
	node, err := yamltree.FromYAML([]byte("spec: {" + spec + "}"))
	if err != nil {
		t.Fatal(err)
	}
	return &gitops.Object{Node: node}
}

func TestTranslation(t *testing.T) {
	const numerical = ", policy: {numerical: {order: asc}}"
	const anyVersion = ", policy: {semver: {range: '>=0.0.0-0'}}"
	cases := []struct{ spec, want, obstacle string }{
		{`policy: {semver: {range: 5.0.x}}`, "5.0.x", ""},
		{`policy: {alphabetical: {}}`, "regex:.* alphabetical", ""},
		{`filterTags: {pattern: '^m-(?P<ts>\d+)', extract: $ts}` + numerical, `regex:^m-(?P<key>\d+) numerical`, ""},
		{`filterTags: {pattern: '[(](b)(c)', extract: '${2}'}` + anyVersion, `regex:[(](b)(?P<key>c) semver`, ""},
		{`digestReflectionPolicy: Always, filterTags: {pattern: ^latest$}` + numerical, "digest", ""},
		{`filterTags: {pattern: '(a)(b)', extract: $1$2}` + numerical, "", "other than one group"},
		{`filterTags: {pattern: '(?P<key>a)'}` + numerical, "", "does not extract"},
		{`filterTags: {pattern: '('}` + numerical, "", "not valid"},
		{`filterTags: {pattern: rc}, policy: {semver: {range: ^1.0}}`, "", "both filterTags and a range"},
		{`policy: {numerical: {order: desc}}`, "", "lowest tag"},
		{`policy: {semver: {range: major}}`, "", "not valid"},
		{`suspend: true` + numerical, "", "suspended"},
		{``, "", "has no semver"},
	}
	for _, c := range cases {
		marked := imagepolicy.ForImage(object(t, c.spec))
		got := strings.TrimSpace(marked.GetPolicy() + " " + marked.GetOrder())
		if got != c.want || !strings.Contains(marked.GetObstacle(), c.obstacle) {
			t.Errorf("%s gives %v, want %q or the obstacle %q", c.spec, marked, c.want, c.obstacle)
		}
	}
	if marked := imagepolicy.ForChart(object(t, `policy: {alphabetical: {}}`)); marked.GetObstacle() == "" {
		t.Errorf("a chart gets %v", marked)
	}
}
