{-# LANGUAGE GHCForeignImportPrim, MagicHash, UnliftedFFITypes #-}

module Square (square) where

import GHC.Exts

foreign import prim "tally_square" square# :: Int# -> Int#

square :: Int -> Int
square (I# n) = I# (square# n)
