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

const googleIdentityVariable = "GOOGLE_APPLICATION_CREDENTIALS"

// logInToGoogle uses the credentials file if the environment names one, and otherwise the metadata server.
func (k *Keychain) logInToGoogle(ctx context.Context, _ string) (login, error) {
	getToken := googleTokenFromMetadata
	if os.Getenv(googleIdentityVariable) != "" {
		getToken = k.googleTokenFromFile
	}
	token, err := getToken(ctx)
	if err != nil {
		return login{}, err
	}
	result := login{auth: authn.AuthConfig{Username: "oauth2accesstoken", Password: token.AccessToken}}
	// The metadata server returns the same token until only minutes of its lifetime are left.
	if token.ExpiresIn > 0 {
		remaining := time.Duration(token.ExpiresIn) * time.Second
		result.expires = k.clock.Now().Add(remaining - time.Minute)
	}
	return result, nil
}

func (k *Keychain) googleTokenFromFile(ctx context.Context) (*oauth2.Token, error) {
	ctx = context.WithValue(ctx, oauth2.HTTPClient, k.client)
	source, err := google.DefaultTokenSource(ctx, "https://www.googleapis.com/auth/cloud-platform")
	if err != nil {
		return nil, err
	}
	return source.Token()
}

// googleTokenFromMetadata asks the metadata server directly. Google's token source probes for the server first, and
// if the server is not ready yet, it remembers that for the life of the process.
func googleTokenFromMetadata(ctx context.Context) (*oauth2.Token, error) {
	response, err := metadata.GetWithContext(ctx, "instance/service-accounts/default/token")
	if err != nil {
		return nil, err
	}
	var token oauth2.Token
	if json.Unmarshal([]byte(response), &token) != nil || token.AccessToken == "" {
		return nil, errors.New("the metadata server gave no token")
	}
	return &token, nil
}
