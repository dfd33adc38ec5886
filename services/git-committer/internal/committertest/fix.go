package committertest

import pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"

// NewFileContent is the content of the file that the update from Fix creates.
const NewFileContent = "ingress:\n  className: nginx\n"

// Fix returns the update of shop to a version, with a proved edit of its values that creates a file at path.
func Fix(to, path string) *pawlv1.Update {
	location := &pawlv1.Location{File: path, Line: 2}
	update := Update("shop", to)
	update.Edits = append(update.Edits, &pawlv1.Edit{
		Span:        &pawlv1.Span{Location: location},
		Value:       NewFileContent,
		CreatesFile: true,
	})
	update.Fix = &pawlv1.Fix{
		Version: to,
		Status:  pawlv1.FixStatus_FIX_STATUS_PROVED,
		Edits: []*pawlv1.FixEdit{{
			Location: location,
			Action:   pawlv1.ValueAction_VALUE_ACTION_MOVE,
			Path:     "ingress.class",
			To:       "ingress.className",
		}},
	}
	return update
}
