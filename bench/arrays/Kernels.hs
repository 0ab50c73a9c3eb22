{-# LANGUAGE BangPatterns #-}

-- | Array loops as people write them. kernels.c has the same loops in C.
module Kernels where

import Control.Monad (forM_)
import Data.Array.IO (IOUArray, getBounds, readArray, writeArray)
import Data.Array.Unboxed (UArray, (!))
import qualified Data.ByteString as B
import Data.Primitive.PrimArray (PrimArray, mapPrimArray)
import qualified Data.Text as T
import qualified Data.Vector.Storable as S
import qualified Data.Vector.Unboxed as U
import qualified Data.Vector.Unboxed.Mutable as UM
import Foreign

dot :: U.Vector Int32 -> U.Vector Int32 -> Int32
dot a b = U.sum (U.zipWith (*) a b)

zipDoubles :: U.Vector Double -> U.Vector Double -> U.Vector Double
zipDoubles a b = U.zipWith (\x y -> x * 3 + y) a b

largest :: U.Vector Int16 -> Int16
largest a = U.maximum a

squares :: S.Vector Float -> S.Vector Float
squares a = S.map (\x -> x * x + 1) a

bump :: UM.IOVector Int32 -> IO ()
bump v = forM_ [0 .. UM.length v - 1] $ \i -> UM.modify v (`xor` 5) i

saxpy :: Float -> UArray Int Float -> IOUArray Int Float -> IO ()
saxpy !a xs ys = do
  (low, high) <- getBounds ys
  forM_ [low .. high] $ \i -> do
    y <- readArray ys i
    writeArray ys i (y + a * xs ! i)

scramble :: PrimArray Word16 -> PrimArray Word16
scramble a = mapPrimArray (\x -> x * 3 + x `shiftR` 2) a

upper :: B.ByteString -> B.ByteString
upper s = B.map (\c -> if c >= 97 && c <= 122 then c - 32 else c) s

spaces :: T.Text -> Int
spaces t = T.foldl' (\n c -> if c == ' ' then n + 1 else n) 0 t

smooth :: Ptr Float -> Ptr Float -> Int -> IO ()
smooth to from n = forM_ [1 .. n - 2] $ \i -> do
  a <- peekElemOff from (i - 1)
  b <- peekElemOff from i
  c <- peekElemOff from (i + 1)
  pokeElemOff to i ((a + b + c) * 0.25)

distance :: U.Vector Word8 -> U.Vector Word8 -> Int
distance a b = U.sum (U.zipWith (\x y -> abs (fromIntegral x - fromIntegral y)) a b)

blend :: S.Vector Word8 -> S.Vector Word8 -> S.Vector Word8
blend a b = S.zipWith (\x y -> fromIntegral ((3 * wide x + wide y) `shiftR` 2)) a b
  where
    wide :: Word8 -> Word16
    wide = fromIntegral
