package journeys

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/distribution/reference"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// applyToImages publishes the tag that next makes of each image's, and checks that just those lines move, to just that.
// next returns "" for one that must stay. It returns how many lines moved.
func applyToImages(t *testing.T, dir string, next func(listedImage, string) string) int {
	t.Helper()
	registry := world.NewRegistry(t)
	nothing := world.NewCharts(t)
	files := world.ReadFiles(t, dir)
	want := map[string]string{}
	moved := map[string]bool{}
	for _, image := range list(t, dir).Images {
		named, err := reference.ParseNormalizedNamed(image.Image)
		line := image.Pin.File + strconv.Itoa(image.Pin.Line)
		if err != nil || image.Tag == "" || moved[line] {
			continue
		}
		registry.PushImage(named.Name(), image.Tag, firstBuild)
		if tag := next(image, files[image.Pin.File]); tag != "" {
			lines := strings.SplitAfter(files[image.Pin.File], "\n")
			digest := registry.PushImage(named.Name(), tag, firstBuild.AddDate(0, 1, 0))
			edits := []string{image.Tag, tag}
			if _, err := strconv.ParseFloat(tag, 64); err == nil && strings.Contains(lines[image.Pin.Line-1], "tag: "+image.Tag+"\n") {
				edits[1] = `"` + tag + `"`
			}
			if image.Digest != "" {
				edits = []string{image.Tag + "@" + image.Digest, tag + "@" + digest}
			}
			at := strings.LastIndex(lines[image.Pin.Line-1], edits[0])
			lines[image.Pin.Line-1] = lines[image.Pin.Line-1][:at] + strings.Replace(lines[image.Pin.Line-1][at:], edits[0], edits[1], 1)
			files[image.Pin.File] = strings.Join(lines, "")
			moved[line] = true
			want[image.Pin.File] = files[image.Pin.File]
		}
	}
	checkIn(t, dir)
	// Nothing in the fleet is to be contacted, whatever it names.
	pawl(t, dir, 0, "apply", "--mirror", "oci://="+registry.Address+"/", "--mirror", "https://="+nothing.URL+"/", "--mirror", "http://="+nothing.URL+"/")
	expectOnlyVersionsChanged(t, dir, want)
	return len(moved)
}

var (
	firstBuild = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	lastNumber = regexp.MustCompile(`^(v?(?:\d+\.)*)\d+`)
)

func TestTheImagesOfARealFleetMove(t *testing.T) {
	t.Parallel()
	dir := copyFleet(t, "home-ops")
	world.Files{"pawl.yaml": `rules: [{images: major, preflight: "off"}]`}.Write(t, dir)
	moved := applyToImages(t, dir, func(image listedImage, _ string) string {
		// No chart is served, so an image whose registry the chart may name has to wait.
		if !lastNumber.MatchString(image.Tag) || image.Image == "freshrss/freshrss" {
			return ""
		}
		if number, err := strconv.Atoi(image.Tag); err == nil {
			return strconv.Itoa(number + 1)
		}
		return lastNumber.ReplaceAllString(image.Tag, "${1}99999")
	})
	if moved != 53 {
		t.Errorf("%d tags moved, want all 53 that are versions and name their registry", moved)
	}
}

func TestTheImagesOfARealFleetMoveByTheirFluxV1Annotations(t *testing.T) {
	t.Parallel()
	dir, _ := copyHMCTS(t, `rules: [{preflight: "off"}]`)
	moved := applyToImages(t, dir, func(image listedImage, manifest string) string {
		if !strings.Contains(manifest, `automated: "true"`) || strings.Contains(manifest, `ignore: "true"`) {
			return ""
		}
		if strings.HasPrefix(image.Tag, "prod-") {
			return "prod-0a1b2c3d"
		}
		return map[string]string{"v1.0.0": "v1.0.1"}[image.Tag]
	})
	if moved != 24 {
		t.Errorf("%d tags moved, want the 24 that are automated", moved)
	}
}
