package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Initialized is the result of pawl init.
type Initialized struct {
	// Policy is the text of pawl.yaml. Written is false in a dry run.
	Policy  string        `json:"policy"`
	Written bool          `json:"written"`
	Waves   []InitialWave `json:"waves"`
	// RenovateFiles has the files that were read, and TakenOver counts the pins that follow an ImagePolicy.
	RenovateFiles  []string        `json:"renovateFiles"`
	TakenOver      int             `json:"takenOver"`
	NotCarriedOver []Problem       `json:"notCarriedOver"`
	SharedPins     []PinAcrossWave `json:"sharedPins"`
	// Floating counts the chart versions that are a range or are missing.
	Floating int       `json:"floating"`
	Problems []Problem `json:"problems"`

	exists bool
	// repoArguments is what another command needs after its name to read the same fleet.
	repoArguments string
}

// InitialWave is a proposed wave.
type InitialWave struct {
	Name     string   `json:"name"`
	Clusters []string `json:"clusters"`
}

// PinAcrossWave is a pin that feeds several waves, and the commands that split it.
type PinAcrossWave struct {
	Location
	Releases []string `json:"releases"`
	Waves    []string `json:"waves"`
	Commands []string `json:"commands"`
	// ByHand says what to do for a pin that no command can split.
	ByHand string `json:"byHand,omitempty"`
}

// NewInitialized returns the result for a draft. repo and with are the command's REPO, or "", and its --with flags.
func NewInitialized(draft *pawlv1.DraftPolicyResponse, repo string, with []string) *Initialized {
	result := &Initialized{
		Policy:         draft.GetPolicy(),
		RenovateFiles:  append([]string{}, draft.GetRenovateFiles()...),
		TakenOver:      int(draft.GetTakenOver()),
		NotCarriedOver: append([]Problem{}, lists.Map(draft.GetNotes(), newProblem)...),
		SharedPins:     []PinAcrossWave{},
		Floating:       int(draft.GetFloating()),
		Problems:       append([]Problem{}, lists.Map(draft.GetProblems(), newProblem)...),
		exists:         draft.GetExists(),
	}
	for _, wave := range draft.GetWaves() {
		result.Waves = append(result.Waves, InitialWave{Name: wave.GetName(), Clusters: wave.GetClusters()})
	}
	flags := ""
	for _, other := range with {
		flags += " --with " + quoteArgument(other)
	}
	result.repoArguments = flags
	if repo != "" && repo != "." {
		result.repoArguments = " " + quoteArgument(repo) + flags
		flags = " --repo" + result.repoArguments
	}
	for _, pin := range draft.GetSharedPins() {
		shared := PinAcrossWave{
			Location: newLocation(pin.GetLocation()),
			Releases: pin.GetReleases(),
			Waves:    pin.GetWaves(),
			Commands: []string{},
			ByHand:   pin.GetSplitByHand(),
		}
		if shared.ByHand == "" {
			shared.Commands = lists.Map(pin.GetReleases(), func(release string) string {
				return "pawl split " + quoteArgument(release) + flags
			})
		}
		result.SharedPins = append(result.SharedPins, shared)
	}
	return result
}

var plainArgument = regexp.MustCompile(`^[\w./:@=+-]+$`)

// quoteArgument writes a word so that a shell passes it on as it is.
func quoteArgument(word string) string {
	if plainArgument.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Show implements ui.Result. A dry run prints the file, and the rest as comments, so that its output is a pawl.yaml.
func (r *Initialized) Show(p *ui.Printer) {
	if !r.Written {
		p.YAML([]byte(r.Policy + r.nextStepsAsComments()))
		return
	}
	p.Line(ui.Green, "Wrote pawl.yaml. The waves are guessed from the clusters' names, so check their order:")
	for i, wave := range r.Waves {
		p.Line("", fmt.Sprintf("%d. %s: %s", i+1, wave.Name, text.List(wave.Clusters, 12)))
	}
	if len(r.NotCarriedOver) > 0 {
		p.Heading(ui.Yellow, "Not carried over exactly:")
	}
	for _, note := range r.NotCarriedOver {
		p.Item("", note.fileAndLine()+": "+note.Message)
	}
	for _, paragraph := range r.nextSteps() {
		p.Heading(ui.Bold, paragraph[0])
		for _, line := range paragraph[1:] {
			p.Line("", line)
		}
	}
}

func (r *Initialized) nextStepsAsComments() string {
	paragraphs := append([][]string{{"This is a dry run, so nothing was written."}}, r.nextSteps()...)
	if r.exists {
		paragraphs[0] = append(paragraphs[0], "A pawl.yaml exists already. This proposal has none of its entries.")
	}
	var comments strings.Builder
	for _, paragraph := range paragraphs {
		comments.WriteString("\n")
		for _, line := range paragraph {
			comments.WriteString("# " + text.Line(line) + "\n")
		}
	}
	return comments.String()
}

// nextSteps returns paragraphs, each with a heading as its first line.
func (r *Initialized) nextSteps() [][]string {
	var paragraphs [][]string
	add := func(heading string, lines ...string) {
		paragraphs = append(paragraphs, append([]string{heading}, lines...))
	}
	if len(r.Problems) > 0 {
		add("These problems may hide releases:", lists.Map(r.Problems, Problem.describe)...)
	}
	if len(r.RenovateFiles) > 0 {
		add("Carried over from "+text.List(r.RenovateFiles, 3)+".",
			"Pawl proposes charts as pull requests, which needs a forge's token. Images stay with Renovate for now.",
			"Have Renovate ignore the charts, or both will propose them.")
	}
	if r.TakenOver > 0 {
		add("Pawl takes over "+text.Count(r.TakenOver, "pin")+" from Flux's image automation.",
			"Flux ignores the waves, so suspend its ImageUpdateAutomations before Pawl writes those lines.")
	}
	if r.Floating > 0 {
		add("A range chooses the version of "+text.Count(r.Floating, "pin")+". To hand those to Pawl:",
			"pawl adopt"+r.repoArguments)
	}
	if len(r.SharedPins) > 0 {
		var pins, commands []string
		for _, pin := range r.SharedPins {
			line := fmt.Sprintf("%s: %s in %s",
				pin.fileAndLine(), text.List(pin.Releases, 3), strings.Join(pin.Waves, ", "))
			if pin.ByHand != "" {
				line += "; " + pin.ByHand
			}
			pins = append(pins, line)
			for _, command := range pin.Commands {
				if !slices.Contains(commands, command) {
					commands = append(commands, command)
				}
			}
		}
		add("A pin that feeds several waves cannot move. This fleet has "+text.Count(len(pins), "such pin")+":",
			pins...)
		if len(commands) > 0 {
			add("To give each wave its own pin:", commands...)
		}
	}
	add("Then commit, and see what is due:", "pawl plan"+r.repoArguments)
	return paragraphs
}
