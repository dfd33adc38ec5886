package commitmsg

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
)

// maxNamed is how many moves or applications a subject names. It counts the others.
const maxNamed = 3

// subject names the application and what moves, as in "Update shop chart to 1.4.9 and redis image to 7.4.1".
func (t Trailers) subject() string {
	verb := "Update "
	if t.Pins[0].Rollback {
		verb = "Roll back "
	}
	if slices.ContainsFunc(t.Pins, func(pin Pin) bool { return len(pin.ValueEdits) > 0 }) {
		return verb + t.describeMoves() + ", and edit its values"
	}
	return verb + t.describeMoves()
}

func (t Trailers) describeMoves() string {
	first := t.Pins[0]
	applications := t.applications()
	moves := t.moves()
	switch {
	case first.Group != "":
		return fmt.Sprintf("%s group to %s", first.Group, t.To())
	case first.Bundle != "":
		return fmt.Sprintf("%s bundle: %s for %s",
			first.Bundle, text.Count(len(moves), "patch update"), nameApplications(applications))
	case len(applications) == 0:
		return listMoves(moves, "")
	case len(applications) > 1:
		return listMoves(moves, "") + " for " + nameApplications(applications)
	case moves[0].name == applications[0]:
		return listMoves(moves, applications[0])
	}
	return applications[0] + ": " + listMoves(moves, "")
}

// applications returns every application that the commit moves, sorted.
func (t Trailers) applications() []string {
	var names []string
	for _, pin := range t.Pins {
		names = append(names, pin.Applications...)
	}
	return lists.Set(names)
}

func nameApplications(names []string) string {
	if len(names) > maxNamed {
		return text.Count(len(names), "application")
	}
	return joinWithAnd(names)
}

// move is the new versions of one chart or image, or of several that share a pin.
type move struct {
	// name has only the last part of an image's repository.
	kind, name string
	isPlural   bool
	targets    []string
}

// moves returns each different move once, with the charts first.
func (t Trailers) moves() []move {
	var moves []move
	for _, pin := range t.Pins {
		names := slices.Concat([]string{pin.Name}, pin.OtherCharts, pin.OtherImages)
		names = lists.Set(lists.Map(names, path.Base))
		name := text.List(names, maxNamed)
		i := slices.IndexFunc(moves, func(known move) bool { return known.kind == pin.Kind && known.name == name })
		if i < 0 {
			i = len(moves)
			moves = append(moves, move{kind: pin.Kind, name: name, isPlural: len(names) > 1})
		}
		moves[i].targets = append(moves[i].targets, pin.Target())
	}
	slices.SortStableFunc(moves, func(a, b move) int { return strings.Compare(a.kind, b.kind) })
	return moves
}

// listMoves does not repeat the name of the application, which is that of the first move unless it is "".
func listMoves(moves []move, application string) string {
	var items []string
	for i, m := range moves {
		if i == maxNamed-1 && len(moves) > maxNamed {
			items = append(items, fmt.Sprintf("%d more", len(moves)-i))
			break
		}
		what := m.kind
		if m.isPlural {
			what += "s"
		}
		if i == 0 || m.name != application {
			what = m.name + " " + what
		}
		items = append(items, what+" to "+text.List(lists.Set(m.targets), maxNamed))
	}
	return joinWithAnd(items)
}

// joinWithAnd gives "a, b and c".
func joinWithAnd(items []string) string {
	last := len(items) - 1
	if last <= 0 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:last], ", ") + " and " + items[last]
}
