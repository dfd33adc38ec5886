// Package audience adapts what a round says to the readers of one member of a fleet. They see the member's own paths
// as git has them. They may not be allowed to read the fleet's other repositories, so they are not shown the problems
// of those, or the paths of another member.
package audience

import (
	"regexp"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/pawl-dev/pawl/internal/repopath"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const (
	foreignFile    = "a file in another repository"
	foreignProblem = "there is a problem in another repository of the fleet"
	// observedPrefix starts the path of an object that only a cluster has.
	observedPrefix = "cluster:"
)

// mentionedPath matches a path of a member, or the root's pawl.yaml, together with the character before it.
var mentionedPath = regexp.MustCompile(`(^|[\s("'])(repo:[^\s/]+/[^\s,;)"']*[^\s,;)"'.:]|pawl\.yaml:\d+)`)

// Member is the readers of one member.
type Member struct {
	// Name and Root are the names of the member and of its fleet's root.
	Name, Root string
	// ForeignProblems has the problems of other repositories, as reasons quote them.
	ForeignProblems []string
}

// Text adapts a reason or a message. It must not be applied to its own result.
func (m Member) Text(text string) string {
	for _, foreign := range m.ForeignProblems {
		text = strings.ReplaceAll(text, foreign, foreignProblem)
	}
	return mentionedPath.ReplaceAllStringFunc(text, func(mention string) string {
		parts := mentionedPath.FindStringSubmatch(mention)
		path, isShown := m.path(parts[2])
		if !isShown {
			path = foreignFile
		}
		return parts[1] + path
	})
}

// Diff adapts the headers of a unified diff of the member's own files.
func (m Member) Diff(diff string) string {
	lines := strings.SplitAfter(diff, "\n")
	for i, line := range lines {
		if strings.HasPrefix(line, "--- ") || strings.HasPrefix(line, "+++ ") {
			lines[i] = strings.Replace(line, repopath.Folder(m.Name)+"/", "", 1)
		}
	}
	return strings.Join(lines, "")
}

func (m Member) path(fleetPath string) (_ string, isShown bool) {
	switch member, path := repopath.Split(fleetPath); {
	case member == m.Name, fleetPath == "", strings.HasPrefix(fleetPath, observedPrefix):
		return path, true
	case member == "":
		return repopath.Join(m.Root, path), true
	}
	return "", false
}

// Relocate returns a copy of a message in which every Location is adapted. A location in another member is left out.
func Relocate[M proto.Message](m Member, message M) M {
	message = proto.CloneOf(message)
	m.relocate(message.ProtoReflect())
	return message
}

func (m Member) relocate(message protoreflect.Message) {
	if at, isLocation := message.Interface().(*pawlv1.Location); isLocation {
		path, isShown := m.path(at.GetFile())
		at.File = path
		if !isShown {
			at.Line = 0
		}
		return
	}
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil, field.IsMap(): // no map in a round has locations
		case field.IsList():
			for i := range value.List().Len() {
				m.relocate(value.List().Get(i).Message())
			}
		default:
			m.relocate(value.Message())
		}
		return true
	})
}
