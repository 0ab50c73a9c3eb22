{-# LANGUAGE TemplateHaskell #-}

import Tally
import Tally.Splices

main :: IO ()
main = print (divisor dozen 8, $(constant (divisor 36 120)))
