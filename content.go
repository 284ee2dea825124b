package asynchttp

import (
	"encoding/json"
	"fmt"
	"net/url"

	"github.com/asynchttp/asynchttp/internal/field"
	"github.com/asynchttp/asynchttp/internal/location"
)

// SetBasicAuth sets the Authorization header for Basic authentication (RFC
// 7617), in which a user's name cannot hold a colon.
func (r *Request) SetBasicAuth(user, password string) {
	r.Header.Set("Authorization", field.BasicCredentials(user, password))
}

// SetBearer sets the Authorization header to a bearer token (RFC 6750).
func (r *Request) SetBearer(token string) { r.Header.Set("Authorization", "Bearer "+token) }

// SetQuery replaces the URL's parameters of those names, and keeps the rest as
// they are. A name with no values is removed. It comes after URL is set.
func (r *Request) SetQuery(values url.Values) { r.URL = location.WithQuery(r.URL, values) }

// SetJSON replaces the body and its Content-Type with v as JSON. After an
// error, which matches ErrInvalidRequest, the request is unchanged. Like the
// other setters it leaves Method alone.
func (r *Request) SetJSON(v any) error {
	body, err := json.Marshal(v)
	if err != nil {
		return fmt.Errorf("asynchttp: %w: %w", ErrInvalidRequest, err)
	}
	r.setBody("application/json", body)
	return nil
}

// SetForm replaces the body and its Content-Type with a URL-encoded form.
func (r *Request) SetForm(form url.Values) {
	r.setBody("application/x-www-form-urlencoded", []byte(form.Encode()))
}

// setBody also drops all that described the body before it.
func (r *Request) setBody(contentType string, body []byte) {
	r.Body, r.BodyReader, r.ContentLength = body, nil, 0
	r.Header.Del("Content-Length")
	r.Header.Set("Content-Type", contentType)
}
