{-# LANGUAGE GHCForeignImportPrim, MagicHash, UnboxedTuples, UnliftedFFITypes #-}
-- Hand-written Cmm, called as primops.
module Main (main) where

import GHC.Exts
import Unsafe.Coerce (unsafeCoerce)

foreign import prim "triangle" triangle :: Int# -> Int#
foreign import prim "spread" spread :: Double# -> Int# -> (# Int#, Double#, Float# #)
foreign import prim "twice" twice :: Any -> Any -> (# Any #)

main :: IO ()
main = do
  print (I# (triangle 100000#))
  print (case spread 2.5## 4# of (# i, d, f #) -> (I# i, D# d, F# f))
  putStrLn (case twice (unsafeCoerce (show :: String -> String)) (unsafeCoerce "x") of (# r #) -> unsafeCoerce r)
