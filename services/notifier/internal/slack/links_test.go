package slack

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/strictyaml"
)

func TestLinksToCommits(t *testing.T) {
	gitLab := config.Forge{URL: "https://lab.example/git", SSHHost: "ssh.example", Kind: config.GitLab}
	l := links{settings: &config.Config{Forges: []strictyaml.At[config.Forge]{{Value: gitLab}}}}
	for address, want := range map[string]markup{
		"git@ssh.example:a/b/fleet.git":          "<https://lab.example/git/a/b/fleet/-/commit/abc|abc>",
		"https://git.example:8443/a/fleet.git/":  "<https://git.example:8443/a/fleet/commit/abc|abc>",
		"ssh://git@git.example:2222/a/fleet.git": "<https://git.example/a/fleet/commit/abc|abc>",
		"/srv/fleet.git":                         "abc",
		"file:///srv/fleet.git":                  "abc",
	} {
		if got := link(l.commitURL(&pawlv1.Repository{Url: address}, "abc"), "abc"); got != want {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}

func TestLinksToTheDashboard(t *testing.T) {
	l := links{settings: &config.Config{Dashboard: config.Dashboard{URL: "https://pawl.example/ui"}}}
	shop := &pawlv1.ReleaseRef{Name: "shop"}
	for want, releases := range map[string][]*pawlv1.ReleaseRef{
		"https://pawl.example/ui/releases/-/shop?repo=fleet": {shop, shop},
		"https://pawl.example/ui/?q=chart&repo=fleet":        {shop, {Namespace: "other", Name: "shop"}},
	} {
		groups := []*pawlv1.Reach{{Name: "chart", Releases: releases}}
		if got := l.releasesURL(&pawlv1.Repository{Name: "fleet"}, "group", groups); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
