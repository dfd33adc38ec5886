package preflight_test

import (
	"slices"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

func imageChart(image string) chart {
	return podChart("shop", `containers: [{name: app, image: "`+image+`"}, {name: proxy, image: "proxy:1"}]`)
}

func TestImagesThatGoBackwards(t *testing.T) {
	between := func(from, to string, want ...string) upgrade {
		return upgrade{current: imageChart(from), candidate: imageChart(to), want: want}
	}
	inHook := func(event string, want ...string) upgrade {
		hook := func(image string) chart {
			return chart{"templates/hook.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: task, annotations: " +
				"{helm.sh/hook: " + event + `}}, spec: {containers: [{name: task, image: "` + image + `"}]}}`}
		}
		return upgrade{current: hook("app:1.37.0"), candidate: hook("app:1.36.1"), want: want}
	}
	expectBlocks(t, map[string]upgrade{
		"a counter and a hash of letters":   between("app:9-abcdef", "app:3-fedcba"),
		"from short dates to other numbers": between("app:24.04.1", "app:1.0.0"),
		"from short dates without a zero":   between("app:24.3.1", "app:1.0.0"),
		"an earlier short date":             between("app:24.04", "app:22.04", "image"),
		"an earlier major that is large":    between("app:26.1.0", "app:25.0.6", "image"),
		"a hook that only an install runs":  inHook("post-install"),
		"a hook that the upgrade runs":      inHook("pre-upgrade", "image"),
		"takes its image from 6.10.5 down to 6.8.6": between("app:6.10.5", "app:6.8.6",
			"image: the image of the container app of Deployment shop goes backwards, from app:6.10.5 to 6.8.6"),
		"a bare major":                between("app:16-alpine", "app:15-alpine", "image"),
		"forwards":                    between("app:6.8.6", "app:6.10.5"),
		"another repository":          between("app:6.10.5", "fork:1.0.0"),
		"a tag that follows a minor":  between("app:6.10.5", "app:6.10"),
		"commit hashes":               between("app:9f3c2ab", "app:1e77d04"),
		"a rebuild on a new base":     between("app:1.2.3-debian-11-r50", "app:1.2.3-debian-12-r0"),
		"from dates to other numbers": between("app:2023.10.1", "app:1.0.0"),
		"a tag that the user lowers": {
			current:   imageChart("app:{{ .Values.tag }}"),
			candidate: imageChart("app:{{ .Values.tag }}"),
			values:    "tag: 6.10.5",
			newValues: "tag: 6.8.6",
		},
	})
	t.Run("a rollback", func(t *testing.T) {
		own := imageChart("app:{{ .Chart.AppVersion }}")
		verdict := preflight.Run(preflight.Input{
			Case:           &pawlv1.PreflightCase{Current: upgrade{}.renderInput(t, "")},
			CurrentChart:   own.load(t, "1.1.0", helm.Helm4),
			CandidateChart: own.load(t, "1.0.0", helm.Helm4),
			BeforeRender:   func(preflight.Stage) {},
		})
		if slices.ContainsFunc(verdict.GetFindings(), (*pawlv1.Finding).GetBlocking) {
			t.Errorf("the rollback is blocked: %q", summarize(verdict))
		}
	})
}

func TestWhichImagesAreLookedUp(t *testing.T) {
	const digest = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	to := func(image string, want ...string) upgrade {
		return upgrade{current: imageChart("app:1"), candidate: imageChart(image), want: want}
	}
	for name, u := range map[string]upgrade{
		"only the image that changes": to("app:2", "docker.io/library/app 2"),
		"by its digest":               to("app:2@"+digest, "docker.io/library/app "+digest),
		"no image changes":            to("app:1"),
		"a stand-in":                  to("pawl-secret-1a2b.example/app:2"),
		"an image that is never pulled": {
			current:   imageChart("app:1"),
			candidate: podChart("shop", `containers: [{name: app, image: "app:2", imagePullPolicy: Never}]`),
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, image := range u.run(t).GetAssumedImages() {
				got = append(got, image.GetRepository()+" "+image.GetTag())
			}
			expectLines(t, got, u.want)
		})
	}
}

func TestImagesOfRenamedContainers(t *testing.T) {
	const (
		newer = `{name: app, image: "app:6.10.5"}`
		older = `{name: app, image: "app:6.8.6"}`
		other = `{name: web, image: "app:6.8.6"}`
	)
	to := func(name, containers string, want ...string) upgrade {
		current := podChart("shop", "containers: ["+newer+"]")
		return upgrade{current: current, candidate: podChart(name, "containers: ["+containers+"]"), want: want}
	}
	expectBlocks(t, map[string]upgrade{
		"the Deployment is renamed": to("store", older, "image: the image of the container app of Deployment store"),
		"the container is renamed":  to("shop", other, "image: the image of the container web of Deployment shop"),
		"the old container stays":   to("shop", newer+", "+other),
		"two may take its place":    to("shop", other+`, {name: api, image: "app:7.0.0"}`),
		"nothing links the two":     to("store", other),
	})
}
