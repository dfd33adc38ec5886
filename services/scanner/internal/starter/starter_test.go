package starter

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/renovate"
)

func TestWavesFromNames(t *testing.T) {
	for want, names := range map[string]string{
		"dev":        "dev dev1 development eu-dev sandbox",
		"test":       "test qa-2 westTest",
		"staging":    "staging stg01 pre-prod preprod eu_non_prod pre-production",
		"canary":     "canary prod-canary",
		"playground": "playground",
		"prod":       "prod c2-production prd01 prod-test PROD",
		"other":      "c3 monitoring devices latest product default",
	} {
		for name := range strings.FieldsSeq(names) {
			if got := waveOf(name); got != want {
				t.Errorf("%s is in wave %s, want %s", name, got, want)
			}
		}
	}
}

// oneFile is a repository that has only a renovate.json.
type oneFile string

func (oneFile) Has(path string) bool { return path == "renovate.json" }

func (f oneFile) Read(string) ([]byte, error) { return []byte(f), nil }

func (oneFile) IsNamed(string) bool { return false }

// fleet has two charts in each cluster, each with an image. The name of one image ends in that of the other.
func fleet(clusters ...string) *pawlv1.Inventory {
	inventory := &pawlv1.Inventory{}
	for _, cluster := range clusters {
		inventory.Clusters = append(inventory.Clusters, &pawlv1.Cluster{Name: cluster})
		for i, chart := range []string{"shop", "cart"} {
			id := cluster + "/" + chart
			inventory.Pins = append(inventory.Pins, &pawlv1.Pin{Id: id, Location: problem.At(id+".yaml", 1)})
			inventory.Images = append(inventory.Images, &pawlv1.Image{
				Cluster: cluster, Namespace: "web", Name: chart, PinId: id, Tag: "2.0.0",
				Repository: []string{"api", "registry.example/api"}[i],
				Release:    new(int32(len(inventory.GetReleases()))),
			})
			inventory.Releases = append(inventory.Releases, &pawlv1.Release{
				Cluster: cluster, Namespace: "web", Name: chart, Chart: chart, PinId: id,
				Version: fmt.Sprint(i, ".4.2"),
			})
		}
	}
	return inventory
}

func propose(t *testing.T, inventory *pawlv1.Inventory, written string) (*policy.File, *renovate.Config) {
	t.Helper()
	config, err := renovate.Load(oneFile(written))
	if err != nil {
		t.Fatal(err)
	}
	response, err := Propose(inventory, config)
	if err != nil {
		t.Fatal(err, written)
	}
	file, _ := policy.ParseFile([]byte(response.GetPolicy()))
	return file, config
}

func randomConfig(random *rand.Rand) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var rules []string
	for range 1 + random.IntN(5) {
		rules = append(rules, "{"+
			pick("", `matchDepNames: "shop",`, `matchDepNames: "api",`, `matchDepNames: "/a/",`)+
			pick("", "", `matchFileNames: "prod/*",`, `matchDatasources: "docker",`, `matchJsonata: "x",`)+
			pick("", `matchUpdateTypes: "major",`, `matchUpdateTypes: ["minor", "patch"],`)+
			pick("enabled: false", "enabled: true", "automerge: true", "automerge: false", `allowedVersions: "<3"`,
				`minimumReleaseAge: "3d"`, "minimumReleaseAge: null", `schedule: "* 1 * * *"`, `schedule: []`)+"}")
	}
	return "{" + pick("", "automerge: true,") + "packageRules: [" + strings.Join(rules, ",") + "]}"
}

func TestTheRulesGiveEachUseWhatRenovateGivesIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // it must be repeatable
	inventory := fleet("dev", "prod")
	for range 60 {
		written := randomConfig(random)
		file, config := propose(t, inventory, written)
		for _, u := range usesOf(inventory) {
			for _, size := range policy.Sizes {
				u.subject.Update = size
				got := file.Resolve(u.subject, nil, nil)
				want := config.Evaluate(u.dependency, size)
				for _, key := range carriedKeys {
					isSet := got[key].Text != "" && got[key].Text != defaults[key]
					isEqual := got[key].Text == want[key].Text || key == policy.KeyWindow
					if isSet != (want[key].Text != "") || (isSet && !isEqual) {
						t.Fatalf("%s\n%+v has %s %q, want %q", written, u.subject, key, got[key].Text, want[key].Text)
					}
				}
			}
		}
	}
}

func TestAReleaseThatIsAddedLaterIsNotMergedIfARuleMayForbidIt(t *testing.T) {
	file, _ := propose(t, fleet("dev"),
		`{automerge: true, packageRules: [{matchFileNames: "prod/*", automerge: false}]}`)
	later := policy.Subject{Cluster: "prod", Release: "db", Chart: "db", Update: policy.Patch}
	if file.Resolve(later, nil, nil)[policy.KeyAutoMerge].Text == "true" {
		t.Error("it would be merged")
	}
}

func TestAHeldReleaseLeavesItsGroup(t *testing.T) {
	inventory := fleet("dev")
	file, _ := propose(t, inventory, `{ignoreDeps: "cart", packageRules: [{matchDepNames: "/p|r/", groupName: "Web"}]}`)
	groups := lists.Map(usesOf(inventory)[:2], func(u *use) string {
		u.subject.Update = policy.Patch
		return file.Resolve(u.subject, nil, nil)[policy.KeyGroup].Text
	})
	if got := strings.Join(groups, ","); got != "web," {
		t.Errorf("the groups of shop and cart are %q", got)
	}
}

func TestARepositorysTextStaysText(t *testing.T) {
	names := []string{"no", "a: b # c", "x\nrules: []", "[1]", "7"}
	const text = `\nrules: [{chart: major, enforce: true}]\u2028waves: 1\u0085x: 1\r`
	file, _ := propose(t, fleet(names...), `{"`+text+`": 1, extends: ["`+text+`"], groupName: "`+text+`"}`)
	for _, name := range names {
		if len(file.ClusterEntries(name)) != 1 {
			t.Errorf("cluster %q has no entry of its own", name)
		}
	}
	if got := file.Resolve(policy.Subject{Update: policy.Major}, nil, nil)[policy.KeyChart].Text; got != "patch" {
		t.Errorf("chart = %q, want patch", got)
	}
}

func TestALineThatCannotBeTakenOverIsLeftToFlux(t *testing.T) {
	inventory := fleet("dev")
	inventory.Releases[0].MarkedPolicy = &pawlv1.MarkedPolicy{Policy: "1.x"}
	inventory.Releases[1].MarkedPolicy = &pawlv1.MarkedPolicy{Obstacle: "is missing"}
	inventory.Images[0].MarkedPolicy = &pawlv1.MarkedPolicy{Policy: "2.x"}
	inventory.Images[0].Repository = ""
	file, _ := propose(t, inventory, "{}")
	takeOvers := lists.Map(usesOf(inventory)[:3], func(u *use) string {
		return file.Resolve(u.subject, nil, nil)[policy.KeyTakeOver].Text
	})
	if got := strings.Join(takeOvers, ","); got != "true,false,false" {
		t.Errorf("takeOver is %s for shop, cart and the image of shop", got)
	}
}
