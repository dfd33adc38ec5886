package policy_test

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

func TestTakeOverUsesTheImagePolicy(t *testing.T) {
	at := problem.At("policy.yaml", 1)
	usable := &pawlv1.MarkedPolicy{Location: at, Policy: "1.x"}
	unusable := &pawlv1.MarkedPolicy{Location: at, Obstacle: "is suspended"}
	missing := &pawlv1.MarkedPolicy{Obstacle: "is missing"}
	cases := []struct {
		rule   string
		marked *pawlv1.MarkedPolicy
		// want has the policies for a patch, a minor and a major update, or is the obstacle.
		want string
	}{
		{"images: minor", usable, "minor,minor,minor"},
		{"takeOver: true", usable, "1.x,1.x,1.x"},
		{"takeOver: true, images: patch", usable, "1.x up to patch,,"},
		{"takeOver: true, images: patch, enforce: true", usable, "patch,patch,patch"},
		{"takeOver: true, images: ~1.4", usable, "~1.4,~1.4,~1.4"},
		{"takeOver: true, images: 'off'", usable, ",,"},
		{"takeOver: true, images: major", unusable, "is suspended"},
		{"takeOver: true, images: ~1.4", unusable, "~1.4,~1.4,~1.4"},
		{"takeOver: true", missing, "is missing"},
		{"takeOver: true, images: major", missing, "major,major,major"},
	}
	for _, c := range cases {
		file, _ := policy.ParseFile([]byte("rules: [{" + c.rule + "}]"))
		subject := policy.Subject{Image: []string{"api"}, Marked: c.marked}
		bySize := lists.Map(policy.Sizes, func(size policy.Size) policy.Settings {
			subject.Update = size
			return file.Resolve(subject, nil, nil)
		})
		got := strings.Join(lists.Map(bySize, func(s policy.Settings) string { return s[policy.KeyImages].Text }), ",")
		if strings.Contains(policy.WhyMarkedIsUnusable(subject, bySize), c.marked.GetObstacle()+";") {
			got = c.marked.GetObstacle()
		}
		if got != c.want {
			t.Errorf("{%s} with %v gives %q, want %q", c.rule, c.marked, got, c.want)
		}
	}
}

func TestAnImagePolicyDoesNotReplaceAnEnforcedOrder(t *testing.T) {
	file, problems := policy.ParseFile([]byte("rules: [{takeOver: true}, {imageOrder: newest, enforce: true}]"))
	if file == nil {
		t.Fatal(problems)
	}
	marked := &pawlv1.MarkedPolicy{Location: problem.At("policy.yaml", 1), Policy: "1.x", Order: "numerical"}
	settings := file.Resolve(policy.Subject{Image: []string{"api"}, Marked: marked, Update: policy.Patch}, nil, nil)
	if settings[policy.KeyImageOrder].Text != "newest" || settings[policy.KeyImages].Text != "1.x" {
		t.Errorf("the settings are %v", settings)
	}
}
