package cloudlogin

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"cloud.google.com/go/compute/metadata"
	"github.com/google/go-containerregistry/pkg/authn"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
)

const googleCredentialsFile = "GOOGLE_APPLICATION_CREDENTIALS" //nolint:gosec // a variable's name

func (k *Keychain) logInToGoogle(ctx context.Context, _ string) (login, error) {
	ask := tokenFromMetadata
	if os.Getenv(googleCredentialsFile) != "" {
		ask = tokenFromFile
	}
	token, err := ask(ctx)
	if err != nil {
		return login{}, err
	}
	fresh := login{AuthConfig: authn.AuthConfig{Username: "oauth2accesstoken", Password: token.AccessToken}}
	// The metadata server hands out the same token until it has only minutes left.
	if token.ExpiresIn > 0 {
		fresh.expires = k.clock.Now().Add(time.Duration(token.ExpiresIn)*time.Second - time.Minute)
	}
	return fresh, nil
}

func tokenFromFile(ctx context.Context) (*oauth2.Token, error) {
	source, err := google.DefaultTokenSource(ctx, "https://www.googleapis.com/auth/cloud-platform")
	if err != nil {
		return nil, err
	}
	return source.Token()
}

// tokenFromMetadata leaves out the library's probe, which remembers for good that a server was not yet ready.
func tokenFromMetadata(ctx context.Context) (*oauth2.Token, error) {
	reply, err := metadata.GetWithContext(ctx, "instance/service-accounts/default/token")
	if err != nil {
		return nil, err
	}
	var token oauth2.Token
	if json.Unmarshal([]byte(reply), &token) != nil || token.AccessToken == "" {
		return nil, errors.New("the metadata server gave no token")
	}
	return &token, nil
}
