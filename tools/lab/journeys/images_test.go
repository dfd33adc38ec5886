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

// applyToImages publishes a new tag for each image in dir, runs pawl apply, and checks that exactly those tags are
// written. next returns an image's new tag, or "" if the image must not move. The result is the number of moved lines.
func applyToImages(t *testing.T, dir string, next func(image listedImage, manifest string) string) int {
	t.Helper()
	registry := world.NewRegistry(t)
	emptyCharts := world.NewCharts(t)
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
		file := image.Pin.File
		tag := next(image, files[file])
		if tag == "" {
			continue
		}
		digest := registry.PushImage(named.Name(), tag, firstBuild.AddDate(0, 1, 0))
		lines := strings.SplitAfter(files[file], "\n")
		lines[image.Pin.Line-1] = withNewTag(lines[image.Pin.Line-1], image, tag, digest)
		files[file] = strings.Join(lines, "")
		moved[line] = true
		want[file] = files[file]
	}
	initRepository(t, dir)
	// These mirrors keep Pawl from contacting any host that the fleet names.
	pawl(t, dir, 0, "apply", "--mirror", "oci://="+registry.Address+"/",
		"--mirror", "https://="+emptyCharts.URL+"/", "--mirror", "http://="+emptyCharts.URL+"/")
	expectOnlyVersionsChanged(t, dir, want)
	return len(moved)
}

// withNewTag returns the line of an image's pin as Pawl should write it. A digest moves with its tag, and an unquoted
// tag gets quotes if YAML would read the new tag as a number.
func withNewTag(line string, image listedImage, tag, digest string) string {
	from := image.Tag
	to := tag
	switch {
	case image.Digest != "":
		from += "@" + image.Digest
		to += "@" + digest
	case isNumber(tag) && strings.Contains(line, "tag: "+image.Tag+"\n"):
		to = `"` + tag + `"`
	}
	at := strings.LastIndex(line, from)
	return line[:at] + to + line[at+len(from):]
}

func isNumber(text string) bool {
	_, err := strconv.ParseFloat(text, 64)
	return err == nil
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
		// No chart is served, so an image whose registry may come from its chart has to wait.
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
		if image.Tag == "v1.0.0" {
			return "v1.0.1"
		}
		return ""
	})
	if moved != 24 {
		t.Errorf("%d tags moved, want the 24 that are automated", moved)
	}
}
