package server

import (
	"errors"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// checkNATSURL refuses a list of servers that the NATS client would misread, and then quote in its errors.
func checkNATSURL(list string) error {
	hadLogin := true
	for server := range strings.SplitSeq(list, ",") {
		server = strings.TrimSpace(server)
		hasLogin := strings.Contains(server, "@")
		if !strings.Contains(server, "://") {
			if hasLogin && !hadLogin {
				return errors.New("a comma separates servers; write one in a password as %2C")
			}
			server = "nats://" + server
		}
		if _, err := weburl.Parse(server); err != nil {
			return err
		}
		hadLogin = hasLogin
	}
	return nil
}
