package gitops

import "testing"

func TestIdentityMatchesEverySpellingAndNothingElse(t *testing.T) {
	hosted := func(url string) Identity { return Identity{URLs: []string{"/src/infra", url}, LocalName: "infra"} }
	github := hosted("https://github.com/acme/infra.git")
	azure := hosted("https://acme@dev.azure.com/acme/ops/_git/infra")
	local := Identity{URLs: []string{"/src/infra"}, LocalName: "infra"}
	for _, c := range []struct {
		identity Identity
		url      string
		want     bool
	}{
		{github, "ssh://git@github.com/Acme/infra", true},
		{github, "git@github.com:acme/infra.git", true},
		{github, "ssh://git@ssh.github.com:443/acme/infra.git/", true},
		{github, "file:///src/infra/.git", true},
		{github, "https://github.com/other/infra", false},
		{github, "https://gitlab.com/acme/infra", false},
		{azure, "ssh://git@ssh.dev.azure.com/v3/acme/ops/infra", true},
		{azure, "https://acme.visualstudio.com/DefaultCollection/ops/_git/infra", true},
		{hosted("https://git.example/scm/ops/infra.git"), "ssh://git@git.example:7999/ops/infra.git", true},
		{local, "https://github.com/anyone/infra.git", true},
		{local, "https://github.com/infra/apps.git", false},
		{local, "", false},
	} {
		if got := c.identity.IsAt(c.url); got != c.want {
			t.Errorf("%v is at %q: got %t", c.identity.URLs, c.url, got)
		}
	}
}

func TestArtifactNeedsTheOwnerUnlessTheRepositoryIsGiven(t *testing.T) {
	listed := Identity{URLs: []string{"https://github.com/acme/infra"}}
	given := Identity{URLs: listed.URLs, IsGiven: true}
	for _, c := range []struct {
		identity    Identity
		url, folder string
		isNamed     bool
	}{
		{listed, "oci://ghcr.io/acme/infra", "", true},
		{listed, "oci://ghcr.io/acme/infra/apps/web", "apps/web", true},
		{listed, "oci://ghcr.io/other/infra/web", "", false},
		{listed, "oci://ghcr.io/acme/infrastructure", "", false},
		{given, "oci://registry.example/infra/web", "web", true},
	} {
		if folder, isNamed := c.identity.artifactFolder(c.url); folder != c.folder || isNamed != c.isNamed {
			t.Errorf("%s: got %q, %t", c.url, folder, isNamed)
		}
	}
}
