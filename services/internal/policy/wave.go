package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/strictyaml"
)

// Wave is a set of releases that take a version before the releases of later waves.
type Wave struct {
	Name string
	// Rank is the wave's position in pawl.yaml, counted from 0.
	Rank int
	// Soak is how long a version must run in this wave before later waves may take it.
	Soak time.Duration
	At   *pawlv1.Location

	match Match
}

// waveSyntax is a Wave as it is written in pawl.yaml.
type waveSyntax struct {
	Name     string                `yaml:"name"`
	Match    matchSyntax           `yaml:"match"`
	Optional bool                  `yaml:"optional"`
	Soak     strictyaml.At[string] `yaml:"soak"`
}

func (r *fileReader) readWaves(entries []strictyaml.At[waveSyntax]) []*Wave {
	var waves []*Wave
	for _, entry := range entries {
		waves = append(waves, r.readWave(entry.Value, entry.Line, waves))
	}
	return waves
}

func (r *fileReader) readWave(written waveSyntax, line int, earlier []*Wave) *Wave {
	guard := r.addGuard("wave", line, written.Match, written.Optional)
	wave := &Wave{
		Name:  text.Line(written.Name),
		Rank:  len(earlier),
		At:    problem.At(FileName, line),
		match: guard.Match,
	}
	guard.Wave = wave
	switch {
	case wave.Name == "":
		r.fail(line, "a wave needs a name")
	case slices.ContainsFunc(earlier, func(other *Wave) bool { return other.Name == wave.Name }):
		r.fail(line, fmt.Sprintf("there is already a wave named %q", wave.Name))
	case wave.match.Update != nil:
		r.fail(line, "a wave cannot match update; to let some updates skip the waves, "+
			"match them in a rule that sets waves: false")
	}
	if written.Soak.Line > 0 {
		soak, err := schedule.ParseDuration(written.Soak.Value)
		if err != nil {
			r.fail(written.Soak.Line, "soak: "+err.Error())
		}
		wave.Soak = soak
	}
	return wave
}

// WaveOf returns the first wave that matches an update, or nil.
func (f *File) WaveOf(subject Subject) *Wave {
	for _, wave := range f.Waves {
		if wave.match.Matches(subject) {
			return wave
		}
	}
	return nil
}
