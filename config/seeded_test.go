package config

import _ "github.com/ghostlan/ghostlan/test/seeded"
