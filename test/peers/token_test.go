package peers

import (
	"context"
	"net/http"
	"testing"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/asynchttp/asynchttp"
)

func TestAnOAuth2TokenSourceServesOriginToken(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		authority := newAuthority()
		s := d.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") == "Bearer token-1" {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			authority.ServeHTTP(w, r)
		}))
		app := clientcredentials.Config{ClientID: "app", ClientSecret: "mistaken", TokenURL: s.url + "/token", AuthStyle: oauth2.AuthStyleInHeader}
		var c *asynchttp.Client
		s.config.Origins = map[string]asynchttp.Origin{s.url: {Token: func(ctx context.Context) (string, time.Time, error) {
			token, err := app.TokenSource(context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: c})).Token()
			if err != nil {
				return "", time.Time{}, err
			}
			return token.AccessToken, token.Expiry, nil
		}}}
		c = newClient(t, s.config)

		_, err := send(c, asynchttp.Request{URL: s.url + "/me"})
		equal(t, "the refusal", cause[*oauth2.RetrieveError](t, err).ErrorCode, "invalid_client")
		app.ClientSecret = "secret"
		concurrently(t, 100, 100, func(int) error { return answers(c, asynchttp.Request{URL: s.url + "/me"}, []byte("Bearer token-2")) })
	})
}
