package helm

import (
	"path"
	"strings"
)

// NotesFile is the template whose output Helm shows after an install or an upgrade.
const NotesFile = "templates/NOTES.txt"

// AppVersion returns the appVersion in Chart.yaml, which may be any text or empty.
func (c *Chart) AppVersion() string {
	return c.loaded.Metadata.AppVersion
}

// Manuals returns the chart's own files that are written for people, as their authors wrote them: NotesFile, and the
// texts in the chart's top folder and in docs. The caller must not change their content.
func (c *Chart) Manuals() Files {
	manuals := Files{}
	for _, file := range c.loaded.Raw {
		folder := path.Dir(file.Name)
		extension := strings.ToLower(path.Ext(file.Name))
		isText := extension == ".md" || extension == ".txt" || extension == ""
		if file.Name == NotesFile || isText && (folder == "." || folder == "docs") {
			manuals[file.Name] = file.Data
		}
	}
	return manuals
}
