package commitmsg

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/sanitize"
)

// format is raised when trailers change in a way that older programs would misread.
const format = 1

// Trailers is the machine-readable end of a commit message.
type Trailers struct {
	Round string
	// Store is the id of the installation's store; a single command has none.
	Store string
	Pins  []Pin
}

// Pin is one moved pin: the JSON of a Pawl-Update trailer.
type Pin struct {
	ID       string   `json:"id"`
	Kind     string   `json:"kind"`
	Name     string   `json:"name"`
	From     string   `json:"from"`
	To       string   `json:"to"`
	Digest   string   `json:"digest,omitempty"`
	Source   string   `json:"source"`
	File     string   `json:"file"`
	Line     int      `json:"line"`
	Policy   string   `json:"policy"`
	Clusters []string `json:"clusters"`
	// OtherCharts and OtherImages are those that the pin feeds besides Name.
	OtherCharts []string `json:"otherCharts,omitempty"`
	OtherImages []string `json:"otherImages,omitempty"`
	// OtherFiles were edited besides File.
	OtherFiles []string `json:"otherFiles,omitempty"`
	// Preflight is passed, unverified, failed or skipped.
	Preflight string `json:"preflight,omitempty"`
	// Remarks are for the message's text only.
	Remarks  []string `json:"-"`
	Group    string   `json:"group,omitempty"`
	Rollback bool     `json:"rollback,omitempty"`
	// Forced is true for a rollback that was to go ahead whatever its preflight found.
	Forced bool `json:"forced,omitempty"`
}

const (
	chartKind = "chart"
	imageKind = "image"
)

func (t Trailers) names(kind string) []string {
	var names []string
	for _, pin := range t.Pins {
		if pin.Kind == kind {
			names = slices.Concat(names, []string{pin.Name}, pin.OtherCharts, pin.OtherImages)
		}
	}
	return lists.Set(names)
}

// Charts returns every chart that the commit moves.
func (t Trailers) Charts() []string { return t.names(chartKind) }

// Images returns the repository of every image that the commit moves.
func (t Trailers) Images() []string { return t.names(imageKind) }

// Leading returns the pins that the commit is named for: its charts', if it has any.
func (t Trailers) Leading() []Pin {
	if charts := slices.DeleteFunc(slices.Clone(t.Pins), func(pin Pin) bool { return pin.Kind != chartKind }); len(charts) > 0 {
		return charts
	}
	return t.Pins
}

// Name is the group, or else the charts, or else the images.
func (t Trailers) Name() string {
	return cmp.Or(t.Pins[0].Group, strings.Join(t.Charts(), ", "), strings.Join(t.Images(), ", "))
}

// Preflight is the weakest of the pins' verdicts.
func (t Trailers) Preflight() string {
	weakness := []string{"passed", "skipped", "unverified", "failed"}
	return slices.MaxFunc(t.Pins, func(a, b Pin) int { return slices.Index(weakness, a.Preflight) - slices.Index(weakness, b.Preflight) }).Preflight
}

// To is the new version of what it is named for; there may be several.
func (t Trailers) To() string {
	return strings.Join(lists.Set(lists.Map(t.Leading(), Pin.Target)), ", ")
}

// Target is the new version. Where only a digest has moved, it has the start of that.
func (p Pin) Target() string {
	if p.From == p.To {
		return text.WithDigest(p.To, p.Digest)
	}
	return p.To
}

func (t Trailers) format() (string, error) {
	var block strings.Builder
	fmt.Fprintf(&block, "Pawl-Format: %d\nPawl-Round: %s\n", format, t.Round)
	if t.Store != "" {
		fmt.Fprintf(&block, "Pawl-Store: %s\n", t.Store)
	}
	encoder := json.NewEncoder(&block)
	encoder.SetEscapeHTML(false)
	for _, pin := range t.Pins {
		block.WriteString("Pawl-Update: ")
		if err := encoder.Encode(pin); err != nil {
			return "", err
		}
	}
	return sanitize.JSON(block.String()), nil
}

// ReadTrailers reads the last paragraph of a message. It returns false for a commit
// that is not Pawl's, or whose trailers are damaged or of another format.
func ReadTrailers(message string) (Trailers, bool) {
	paragraphs := strings.Split(strings.TrimSpace(message), "\n\n")
	var trailers Trailers
	known := false
	for line := range strings.SplitSeq(paragraphs[len(paragraphs)-1], "\n") {
		switch key, value, _ := strings.Cut(line, ": "); key {
		case "Pawl-Format":
			known = value == strconv.Itoa(format)
		case "Pawl-Round":
			trailers.Round = value
		case "Pawl-Store":
			trailers.Store = value
		case "Pawl-Update":
			var pin Pin
			if json.Unmarshal([]byte(value), &pin) != nil {
				return Trailers{}, false
			}
			trailers.Pins = append(trailers.Pins, pin)
		}
	}
	return trailers, known && len(trailers.Pins) > 0
}
