{-# LANGUAGE GHCForeignImportPrim, MagicHash, TemplateHaskell, UnliftedFFITypes #-}

module Tally (divisor, dozen) where

import GHC.Exts
import Tally.Splices

foreign import ccall unsafe "tally_gcd" divisorOfNaturals :: Int -> Int -> Int

foreign import prim "tally_magnitude" magnitude# :: Int# -> Int#

divisor :: Int -> Int -> Int
divisor (I# a) (I# b) = divisorOfNaturals (I# (magnitude# a)) (I# (magnitude# b))

dozen :: Int
dozen = $(constant 12)
