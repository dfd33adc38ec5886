package inventory_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
	"github.com/pawl-dev/pawl/services/scanner/internal/mount"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

const memberCharts = "{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, " +
	"metadata: {name: charts, namespace: web}, spec: {url: 'https://charts.example'}}\n"

func listedMember(name string) gitops.Member {
	identity := gitops.Identity{URLs: []string{"https://git.example/acme/" + name + ".git"}}
	return gitops.Member{ID: name, Name: name, Identity: identity}
}

// followMember returns a source for a member's branch on line 1, and a Kustomization for its folder apps on line 3.
func followMember(name, branch string) string {
	return documents(
		gitRepository(name, "ssh://git@git.example/acme/"+name, "ref: {branch: "+branch+"}"),
		fromSource("GitRepository", name, name, "apps"),
	)
}

// platformWith returns a root whose cluster prod has some manifests in tenants.yaml.
func platformWith(manifests ...string) files {
	return files{
		"clusters/prod/flux-system/gotk-sync.yaml": bootstrap("clusters/prod", "main"),
		"clusters/prod/charts.yaml":                memberCharts,
		"clusters/prod/tenants.yaml":               documents(manifests...),
	}
}

// readMounted returns the inventory of a fleet, and the members that its sources name.
func readMounted(
	t *testing.T, root files, trees map[string]git.Tree, members ...gitops.Member,
) (*pawlv1.Inventory, []string) {
	t.Helper()
	tree := mount.New(root, members, trees)
	found, err := (&inventory.Reader{}).Read(t.Context(), tree)
	if err != nil {
		t.Fatal(err)
	}
	return found, mount.MembersOf(tree).Named()
}

func TestMembersNameFurtherMembersAndKeepTheirOwnFiles(t *testing.T) {
	root := platformWith(followMember("infra", "main"))
	root["pawl.yaml"] = "sources:\n" + allowTeam + "\n"
	root["apps/own.yaml"] = helmRelease("unused", "9.0.0")
	root["repo:infra/apps/forged.yaml"] = helmRelease("forged", "9.0.0")
	found, named := readMounted(t, root, map[string]git.Tree{
		"infra": files{
			"apps/release.yaml": helmRelease("proxy", "1.0.0"),
			"apps/team.yaml":    followMember("team", "main"),
		},
		"team": files{"apps/release.yaml": helmRelease("shop", "2.0.0"), "pawl.yaml": "rules: []\n"},
	}, listedMember("infra"), listedMember("team"), listedMember("unrelated"))

	expectInventory(t, found, []string{
		"prod web/proxy 1.0.0 repo:infra/apps/release.yaml:1",
		"prod web/shop 2.0.0 repo:team/apps/release.yaml:1",
	})
	if !slices.Equal(named, []string{"infra", "team"}) {
		t.Errorf("named: %v", named)
	}
	members := found.GetMembers()
	if len(members) != 2 || members[0].PolicyFile != nil || string(members[1].GetPolicyFile()) != "rules: []\n" {
		t.Errorf("members: %v", members)
	}
}

const allowTeam = "- {kind: GitRepository, name: team, namespace: flux-system, repository: team}"

func TestAMemberNamesAnotherRepositoryOnlyIfTheRootAllowsIt(t *testing.T) {
	const chartUser = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, " +
		"metadata: {name: copy, namespace: flux-system}, " +
		"spec: {chart: {spec: {chart: ./chart, sourceRef: {kind: GitRepository, name: team}}}}}\n"
	source := gitRepository("team", "ssh://git@git.example/acme/team", "ref: {branch: main}")
	follow := followMember("team", "main")
	const inTenant = "repo:tenant/apps/a.yaml:1: "
	for name, c := range map[string]struct {
		policy string
		tenant files
		wantAt string
	}{
		"a Kustomization": {"", files{"apps/a.yaml": follow}, inTenant},
		"a chart":         {"", files{"apps/a.yaml": documents(source, chartUser)}, inTenant},
		"a broken file":   {"", files{"apps/a.yaml": follow + "---\n["}, ""},
		"another repository is allowed": {
			"sources: [{kind: GitRepository, name: team, repository: other}]", files{"apps/a.yaml": follow}, inTenant,
		},
		"a source that the member takes from the root": {
			"", files{"apps/a.yaml": fluxKustomization("borrow", "unused")}, "unused/team.yaml:1: ",
		},
	} {
		t.Run(name, func(t *testing.T) {
			root := platformWith(followMember("tenant", "main"))
			root["pawl.yaml"] = c.policy
			if strings.HasPrefix(c.wantAt, "unused/") {
				root["unused/team.yaml"] = follow
			}
			found, named := readMounted(t, root, map[string]git.Tree{"tenant": c.tenant, "team": files{
				"apps/release.yaml": helmRelease("private", "2.0.0"),
				"chart/Chart.yaml":  "{apiVersion: v2, name: private, version: 2.0.0}\n",
			}}, listedMember("tenant"), listedMember("team"))

			if !slices.Equal(named, []string{"tenant"}) {
				t.Errorf("named: %v", named)
			}
			if releases := fmt.Sprint(found.GetReleases()); strings.Contains(releases, "2.0.0") {
				t.Errorf("releases: %s", releases)
			}
			isRefusal := func(p *pawlv1.Problem) bool {
				return p.GetSeverity() == pawlv1.Severity_SEVERITY_WARNING &&
					strings.Contains(problem.String(p), c.wantAt) && strings.HasSuffix(p.GetMessage(), allowTeam)
			}
			if c.wantAt != "" && !slices.ContainsFunc(found.GetProblems(), isRefusal) {
				t.Errorf("problems: %v", found.GetProblems())
			}
		})
	}
}

func TestAMemberMayNameItself(t *testing.T) {
	again := documents(
		gitRepository("again", "https://git.example/acme/team", "ref: {branch: main}"),
		fromSource("GitRepository", "again", "again", "more"),
	)
	team := files{"apps/again.yaml": again, "more/release.yaml": helmRelease("shop", "2.0.0")}
	root := platformWith(followMember("team", "main"))
	found, _ := readMounted(t, root, map[string]git.Tree{"team": team}, listedMember("team"))
	expectInventory(t, found, []string{"prod web/shop 2.0.0 repo:team/more/release.yaml:1"})
}

func TestABuildCannotLeaveItsRepository(t *testing.T) {
	root := platformWith(followMember("team", "main"))
	root["private/release.yaml"] = helmRelease("private", "1.0.0")
	team := files{"apps/kustomization.yaml": "resources: [../../private/release.yaml]\n"}
	found, _ := readMounted(t, root, map[string]git.Tree{"team": team}, listedMember("team"))
	expectInventory(t, found, nil, "leaves the repository")
}

func TestACycleBetweenRepositoriesIsReported(t *testing.T) {
	team := files{
		"apps/release.yaml": helmRelease("shop", "2.0.0"),
		"apps/back.yaml":    fluxKustomization("back", "clusters/prod"),
	}
	root := platformWith(followMember("team", "main"))
	found, _ := readMounted(t, root, map[string]git.Tree{"team": team}, listedMember("team"))
	expectInventory(t, found, []string{"prod web/shop 2.0.0 repo:team/apps/release.yaml:1"},
		"repo:team/apps/back.yaml:1: a cycle")
}

func TestAnUnreadableMemberIsReportedAtItsSource(t *testing.T) {
	team := listedMember("team")
	team.Error = "no such repository"
	root := platformWith(helmRelease("proxy", "1.0.0"), followMember("team", "main"))
	found, _ := readMounted(t, root, nil, team)
	expectInventory(t, found, []string{"prod web/proxy 1.0.0 clusters/prod/tenants.yaml:1"},
		"clusters/prod/tenants.yaml:3: ")
	if why := found.GetClusters()[0].GetIncomplete().GetMessage(); !strings.Contains(why, team.Error) {
		t.Errorf("the cluster is incomplete because %q", why)
	}
}

func TestAnUnlistedRepositoryIsNotFollowed(t *testing.T) {
	found := read(t, platformWith(helmRelease("proxy", "1.0.0"), followMember("team", "main")))
	expectInventory(t, found, []string{"prod web/proxy 1.0.0 clusters/prod/tenants.yaml:1"}, "--with")
}

func TestABrokenFileStillNamesItsMember(t *testing.T) {
	root := platformWith(followMember("team", "main") + "---\n[")
	if _, named := readMounted(t, root, nil, listedMember("team")); !slices.Equal(named, []string{"team"}) {
		t.Errorf("named: %v", named)
	}
}

func TestEachSourceGetsTheBranchThatItFollows(t *testing.T) {
	root := platformWith(followMember("infra", "live"))
	root["clusters/staging/flux-system/gotk-sync.yaml"] = bootstrap("clusters/staging", "main")
	root["clusters/staging/tenants.yaml"] = documents(memberCharts, followMember("infra", "main"))
	onMain := files{"apps/release.yaml": helmRelease("proxy", "2.0.0")}
	onLive := files{"apps/release.yaml": helmRelease("proxy", "1.0.0")}
	live := listedMember("infra")
	live.ID = "live"
	live.Name = "infra@live"
	live.ListedBranch = "live"
	checkout := listedMember("infra")
	checkout.CheckedOut = "main"
	trees := map[string]git.Tree{"infra": onBranch{onMain, "main"}, "infra@live": onBranch{onLive, "live"}}

	for name, c := range map[string]struct {
		trees    map[string]git.Tree
		members  []gitops.Member
		wantProd string
	}{
		"both listed": {trees, []gitops.Member{listedMember("infra"), live}, "1.0.0 "},
		"one listed":  {trees, []gitops.Member{listedMember("infra")}, "2.0.0 branch live of infra"},
		"checkout":    {map[string]git.Tree{"infra": onMain}, []gitops.Member{checkout}, "2.0.0 branch live of infra"},
	} {
		found, _ := readMounted(t, root, c.trees, c.members...)
		got := lists.Map(found.GetReleases(), func(r *pawlv1.Release) string {
			return r.GetVersion() + " " + r.GetOtherRevision()
		})
		if !slices.Equal(got, []string{c.wantProd, "2.0.0 "}) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestAnArtifactIsAFolderOfAMember(t *testing.T) {
	artifact := func(name, folder, tag string) string {
		return documents(
			fmt.Sprintf("{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: %s, "+
				"namespace: flux-system}, spec: {url: 'oci://registry.example/acme/infra%s', ref: {tag: %s}}}\n",
				name, folder, tag),
			fromSource("OCIRepository", name, name, "./prod"),
		)
	}
	root := platformWith(artifact("a", "/proxy", "latest"), artifact("b", "/dns", "v1"), artifact("c", "/db", "latest"))
	found, _ := readMounted(t, root, map[string]git.Tree{"infra": files{
		"components/proxy/prod/release.yaml": helmRelease("proxy", "1.0.0"),
		"components/dns/prod/release.yaml":   helmRelease("dns", "2.0.0"),
		"docs/proxy/example.yaml":            helmRelease("example", "3.0.0"),
		"old/db/prod/release.yaml":           helmRelease("db", "4.0.0"),
		"new/db/prod/release.yaml":           helmRelease("db", "5.0.0"),
	}}, listedMember("infra"))
	expectInventory(t, found, []string{
		"prod web/dns 2.0.0 repo:infra/components/dns/prod/release.yaml:1",
		"prod web/proxy 1.0.0 repo:infra/components/proxy/prod/release.yaml:1",
	}, "follows a released artifact of infra", "no single folder")
}

func TestAPinIsNeverWrittenInTwoRepositoriesOrInASharedOne(t *testing.T) {
	team := listedMember("team")
	team.WhyUnwritable = "it is shared"
	root := platformWith(helmRelease("proxy", "1.0.0"), followMember("team", "main"))
	found, _ := readMounted(t, root, map[string]git.Tree{"team": files{
		"apps/release.yaml": helmRelease("shop", "2.0.0"),
		"install.sh":        "VERSION=1.0.0 # pawl: follows proxy\n",
	}}, team)
	got := lists.Set(lists.Map(found.GetPins(), func(p *pawlv1.Pin) string {
		return fmt.Sprintf("%s %d %s", p.GetVersion().GetValue(), len(p.GetFollowers()), p.GetUnsafe())
	}))
	if !slices.Equal(got, []string{"1.0.0 0 ", "2.0.0 0 it is shared"}) {
		t.Errorf("pins: %q", got)
	}
	if problems := fmt.Sprint(found.GetProblems()); !strings.Contains(problems, "in another repository") {
		t.Errorf("problems: %s", problems)
	}
}
