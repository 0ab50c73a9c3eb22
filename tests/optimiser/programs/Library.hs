-- Every library function that has a fast path, on boundary values, with evaluated and unevaluated arguments.
{-# LANGUAGE MagicHash #-}
module Library (library) where

import Control.Exception
import Control.Monad
import Data.List (foldl')
import GHC.Base (eqString)
import GHC.Classes (eqInt, geInt, gtInt, leInt, ltInt, neInt)
import GHC.Exts (Int (I#), noinline)
import GHC.Float
import GHC.Num.Integer (integerEq#, integerQuot)

-- Every pair, first as thunks and then as values.
pairs :: Show b => String -> (a -> a -> b) -> [a] -> IO ()
pairs name f values = forM_ [id, foldr (\x xs -> x `seq` xs `seq` x : xs) []] $ \prepare -> do
  let xs = prepare (map (noinline id) values)
  putStrLn (name ++ " " ++ show (digest (concat [show (f x y) | x <- xs, y <- xs])))
{-# INLINE pairs #-}

digest :: String -> Int
digest = foldl' (\sum' c -> sum' * 31 + fromEnum c) 0
{-# NOINLINE digest #-}

ints :: [Int]
ints = [minBound, minBound + 1, -4294967296, -7, -2, -1, 0, 1, 2, 7, 3037000500, maxBound - 1, maxBound]

integers :: [Integer]
integers = map toInteger ints ++ [2 ^ 63, -(2 ^ 63) - 1, 2 ^ 100]

reals :: RealFloat a => [a]
reals = [0, -0, 1.5, -3, 1e-30, 1e30, 1 / 0, 0 / 0]

library :: IO ()
library = do
  let safely f x y = if y == 0 || y == -1 && x == fromIntegral (minBound :: Int) then Nothing else Just (f x y)
      {-# INLINE safely #-}
  pairs "Int division" (safely (\x y -> (div x y, mod x y, divMod x y))) ints
  pairs "Integer division" (safely (\x y -> (div x y, mod x y, divMod x y, quot x y, rem x y, quotRem x y))) integers
  pairs "Integer" (\x y -> (x + y, x - y, x * y, fromInteger x :: Int, fromInteger y :: Double)) integers
  pairs "Integer order" (\x y -> [x == y, x /= y, x < y, x <= y, x > y, x >= y]) integers
  pairs "Int order" (\x y -> [noinline eqInt x y, noinline neInt x y, noinline ltInt x y, noinline leInt x y, noinline gtInt x y, noinline geInt x y]) ints
  pairs "Double" (\x y -> (noinline plusDouble x y, noinline minusDouble x y, noinline timesDouble x y, noinline divideDouble x y)) reals
  pairs "Float" (\x y -> (noinline plusFloat x y, noinline minusFloat x y, noinline timesFloat x y, noinline divideFloat x y)) reals
  pairs "String" (\x y -> [noinline eqString x y, x /= y]) ["", "a", "ab", "abc", "abd", "b", "\1114111", map succ "`ab"]
  pairs "Int" (\x y -> (noinline (+) x y, noinline (-) x y, noinline (*) x y)) ints
  pairs "Integer quotient" (safely (\x y -> (noinline integerQuot x y, I# (noinline integerEq# x y)))) integers
  -- A comparison stops at the first difference.
  print [noinline id ('a' : c : undefined) == noinline id "ab" | c <- "xyz"]
  forM_ [1, 0, -1 :: Integer] $ \d -> try (evaluate (7 `div` d)) >>= \r -> print (r :: Either ArithException Integer)
