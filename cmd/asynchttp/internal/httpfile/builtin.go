package httpfile

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/asynchttp/asynchttp/cmd/asynchttp/internal/input"
)

// outside matches the variables that are read from the process or from a .env file.
var outside = regexp.MustCompile(`^\$(?:env\.|processEnv\s+|(dotenv)\s+)(%?)([^$%].*)$`)

func isBuiltin(name string) bool {
	if !strings.HasPrefix(name, "$") {
		return false
	}
	_, err := generator(name)
	return err == nil || outside.MatchString(name)
}

// builtin makes p the $variable that it names.
func (c *compiler) builtin(p *piece, offset int) (err error) {
	match := outside.FindStringSubmatch(p.name)
	if match == nil {
		generate, err := generator(p.name)
		if err == nil {
			p.origin, p.example, p.value = generated, generate(), c.draw(generate, drawSite{c.innermost(), p.at, offset})
		}
		return err
	}
	fromDotenv, indirect, name := match[1] != "", match[2] != "", match[3]
	if indirect { // as in VS Code, another variable holds the name
		pieces, err := c.resolve(nil, name, p.at, offset)
		if err != nil {
			return errors.Unwrap(err)
		}
		name = fixedText(pieces)
	}
	if fromDotenv {
		p.text, err = c.dotenvValue(name)
	} else {
		p.text, err = processValue(name)
	}
	p.origin = given
	c.note(Value{Name: name, Text: p.text, Secret: true})
	return err
}

func processValue(name string) (string, error) {
	value, ok := os.LookupEnv(name)
	if !ok {
		return "", errors.New("is not set in the environment")
	}
	return value, nil
}

func (c *compiler) dotenvValue(name string) (string, error) {
	path := input.Position{File: c.file}.Locate(".env")
	if c.dotenv == nil {
		text, err := c.Files.Text(path)
		if err == nil {
			c.dotenv, err = input.ReadDotenv(text)
		}
		if err != nil {
			return "", fmt.Errorf("needs a .env file: %w", err)
		}
	}
	value, ok := c.dotenv[name]
	if !ok {
		return "", fmt.Errorf("is not set in %s", path)
	}
	return value, nil
}

func (c *compiler) chooseEnvironment() error {
	if c.Env == "" {
		return nil
	}
	all, err := input.ReadEnvironments(c.Files, c.file)
	if err != nil {
		return err
	}
	if c.environment, err = all.Choose(c.Env); err != nil {
		return fmt.Errorf("--env %s: %w", c.Env, err)
	}
	c.fromJetBrains = true
	return nil
}

// environmentNames returns what --env could choose, as a hint.
func (c *compiler) environmentNames() []string {
	all, _ := input.ReadEnvironments(c.Files, c.file)
	return all.Names()
}

// setting returns a variable of the chosen environment, or a part of one.
func (c *compiler) setting(name string) (input.Setting, bool) {
	if setting, ok := c.environment[name]; ok {
		return setting, true
	}
	variable, path := cutPath(name)
	setting, ok := c.environment[variable]
	if !ok || !input.IsJSON(setting.Text) {
		return setting, false
	}
	setting.Text, ok = path.Find(setting.Text)
	return setting, ok
}

// draws are the generated values that a session keeps, so that every use of one agrees.
type draws struct {
	slots   map[drawSite]int
	perUser []bool // for each slot: a @once request uses it, so it lasts as long as its user
}

// drawSite is where a $variable is written.
type drawSite struct {
	definition string // "": in a request
	at         input.Position
	offset     int
}

// draw returns the value of a generator. In a definition it is drawn once for
// each iteration. In a request it is drawn once for each time that is sent, and
// kept only if a script could ask for it again, to sign it.
func (c *compiler) draw(generate func() string, site drawSite) func(*session) string {
	inRequest := site.definition == ""
	if inRequest && !c.step.hasScripts() {
		return func(*session) string { return generate() }
	}
	d := &c.draws
	slot, known := d.slots[site]
	if !known || inRequest {
		if d.slots == nil {
			d.slots = map[drawSite]int{}
		}
		slot = len(d.perUser)
		d.slots[site], d.perUser = slot, append(d.perUser, false)
	}
	d.perUser[slot] = d.perUser[slot] || c.step.once && !inRequest
	return func(s *session) string {
		if s.drawn[slot] == "" {
			s.drawn[slot] = generate()
		}
		return s.drawn[slot]
	}
}
