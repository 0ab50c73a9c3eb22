module Tally.Splices (constant) where

import Language.Haskell.TH

constant :: Int -> Q Exp
constant = litE . integerL . toInteger
