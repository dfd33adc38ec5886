package chartfile_test

import (
	"testing"

	"github.com/pawl-dev/pawl/services/internal/chartfile"
)

func TestMarkVersion(t *testing.T) {
	const mark = " # raised by Pawl, abc123"
	for content, want := range map[string]string{
		"version: 1.0.0\nname: a\n":                         "version: 1.0.0" + mark + "\nname: a\n",
		"\ufeffversion: '1.0.0'\r\nname: a\r\n":             "\ufeffversion: '1.0.0'" + mark + "\r\nname: a\r\n",
		"{version: 1.0.0, name: a}":                         "{version: 1.0.0, name: a}" + mark,
		"version: 1.0.0 # ours # raised by Pawl, 0f0f0f\n":  "version: 1.0.0 # ours" + mark + "\n",
		"{version: 1.0.0, description: 'on\n two lines'}\n": "",
	} {
		got, err := chartfile.MarkVersion([]byte(content), "abc123")
		if string(got) != want || (err != nil) != (want == "") {
			t.Errorf("%q became %q, with the error %v", content, got, err)
		}
	}
}
