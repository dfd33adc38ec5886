package server

import (
	"errors"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// checkNATSURL refuses a comma-separated list of servers that has an unescaped character in a password. The NATS
// client would misread such a list, and then quote parts of the password in its errors.
func checkNATSURL(list string) error {
	// An unescaped comma in a password leaves an entry without an @, and then an entry with an @ but no scheme.
	previousHadLogin := true
	for server := range strings.SplitSeq(list, ",") {
		server = strings.TrimSpace(server)
		hasLogin := strings.Contains(server, "@")
		if !strings.Contains(server, "://") {
			if hasLogin && !previousHadLogin {
				return errors.New("a comma separates servers; write one in a password as %2C")
			}
			server = "nats://" + server
		}
		if _, err := weburl.Parse(server); err != nil {
			return err
		}
		previousHadLogin = hasLogin
	}
	return nil
}
