// Package valueedit applies edits to a release's parsed values. It defines what a pawlv1.ValueEdit means: the
// policy-engine searches with it, and the scanner checks against it that the edited files give the intended values.
package valueedit
